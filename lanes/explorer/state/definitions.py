"""A visitor's typed activations. They live in that visitor's state, and are never registered."""

from functools import lru_cache

import numpy as np

from lanes.models.activations import (
    PREDEFINED,
    ActivationSpec,
    Definitions,
    Pair,
    activation,
    activation_names,
    definitions_text,
)

MOST_DEFINITIONS = 20
MOST_CHARACTERS = 1500  # of all together, since the link carries them
YOUR_OWN = "Your own…"


def latest_of(definitions: Definitions) -> Definitions:
    """Keep the last formula of each name."""
    return tuple({entry.name.lower(): entry for entry in definitions}.values())


def with_definitions(known: Definitions, new: Definitions, in_use: Definitions) -> Definitions:
    """`new` take the places of those with their names. Past the limits the oldest go, unless in use."""
    by_name = {entry.name.lower(): entry for entry in known}
    for entry in new:
        if by_name.get(entry.name.lower()) != entry:
            by_name.pop(entry.name.lower(), None)
            by_name |= {} if entry in PREDEFINED else {entry.name.lower(): entry}
    kept = list(by_name.values())
    for entry in [entry for entry in kept if entry not in (*new, *in_use)]:
        if len(kept) > MOST_DEFINITIONS or len(definitions_text(tuple(kept))) > MOST_CHARACTERS:
            kept.remove(entry)
    return tuple(kept)


def on_offer(definitions: Definitions) -> dict[str, ActivationSpec | Pair]:
    """What a menu lists: the built-in activations, then the visitor's."""
    names = [*activation_names(), *(entry.name for entry in definitions)]
    return {entry.name: entry for entry in (activation(name, definitions) for name in names)}


def activation_table(definitions: Definitions) -> dict[str, dict[str, object]]:
    """For each activation its colour, and for each of its stages the SVG paths of curve and derivative."""
    return {name: _describe(entry) for name, entry in on_offer(definitions).items()}


@lru_cache(maxsize=128)
def _describe(entry: ActivationSpec | Pair) -> dict[str, object]:
    stages = [entry.at(0), entry.at(1)] if isinstance(entry, Pair) else [entry]
    return {"colour": entry.colour, "stages": list(map(_paths, stages)), "definition": stages[0].definition}


def _paths(stage: ActivationSpec) -> list[str]:
    """In a box from −3 to 3 across. Up and down, the curve and its derivative share the scale that fits."""
    lines = np.nan_to_num(stage.curve(np.linspace(-3, 3, 40))).clip(-4, 4)
    low, high = max(lines.min(), -2.0), min(lines.max(), 3.0)
    heights = 18 - 16 * (lines - low) / max(high - low, 1e-9)
    return ["M" + " ".join(f"{x},{y:.1f}" for x, y in enumerate(line)) for line in heights]
