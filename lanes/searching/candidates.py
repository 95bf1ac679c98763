"""What a search tries, and what it tries next. Every list has its most promising entries first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from lanes.models.activations import BUILT_IN, PREDEFINED, Definitions, Pair, activation, activation_names
from lanes.utils.errors import checked_int
from lanes.utils.values import as_list

BASELINE = "ReLU"
# docs/search.md has the comparison that chose these. Power's logarithm has a pole that a new row may hit.
USUAL = (BASELINE, "Sine", "SiLU", "Tanh", "Snake", "Gaussian", "Identity", "LogExp")
MAX_ACTIVATIONS = 50
_PAIRS = {entry.name for entry in BUILT_IN if isinstance(entry, Pair)}

RECIPE = "width", "depth", "init", "lr", "weight_decay", "l1"
RATES = (0.001, 0.003, 0.01, 0.03)
L1 = (0.0, 1e-4, 4e-4, 1.6e-3)  # it silences the inputs that do not matter
_LADDERS: dict[str, Sequence[Any]] = {
    "weight_decay": (0.0, 0.03, 0.1, 0.3, 1.0, 3.0),
    "depth": (1, 2, 3, 4),
    "width": (12, 24, 48, 96, 192),  # every layout here divides them
    "lr": RATES,
    "l1": L1,
    "init": ("matched", "default"),
}


@dataclass(frozen=True)
class Candidate:
    """A candidate is a network and a way to train it. The budget decides for how long."""

    activations: tuple[str, ...] = (BASELINE,)
    layout: str = "B"
    width: int = 48
    depth: int = 2
    init: str = "matched"
    lr: float = 0.01
    weight_decay: float = 0.1
    l1: float = 0.0
    define: str = ""
    """The definition of an activation that only this candidate has."""

    @property
    def model(self) -> str:
        return f"{'-'.join(self.activations)}({self.layout})"

    @property
    def is_baseline(self) -> bool:
        return self.activations == (BASELINE,)

    def mixing(self, activations: Sequence[str], layout: str) -> "Candidate":
        depth = self.depth
        if layout == "S":
            depth = max(depth, 2)
        elif _PAIRS.intersection(activations):  # an odd depth would end on the logarithm
            depth = max(depth - depth % 2, 2)
        return replace(self, activations=tuple(activations), layout=layout, depth=depth)

    def trained_like(self, other: "Candidate") -> "Candidate":
        """Give this mix the other's size, learning rate and regularisation."""
        return replace(other, init=self.init).mixing(self.activations, self.layout)


def entrants(names: str | Iterable[str] | None, definitions: Definitions) -> tuple[list[str], list[str]]:
    """Return the activations that take part, and notes on the choice. ReLU is always the first."""
    notes = []
    if names is None:
        own = [
            entry for entry in map(activation, activation_names()) if entry not in (*BUILT_IN, *PREDEFINED)
        ]
        names = [*(entry.name for entry in own if entry.at(0).fused), *USUAL]
        if slow := [entry.name for entry in own if not entry.at(0).fused]:
            notes.append(
                f"Left out, since torch functions train slowly: {', '.join(slow)}. Name them in activations, "
                "or register their formulas as text."
            )
    given = [BASELINE, *(entry.name for entry in definitions), *as_list(names)]
    chosen = list(dict.fromkeys(activation(name, definitions).name for name in given))
    checked_int("The number of activations", len(chosen), 1, MAX_ACTIVATIONS)
    return chosen, notes


def regularisations() -> list[Candidate]:
    """Noise decides how strong it should be, and the wrong strength drowns every other difference."""
    pairs = (0.03, 0.0), (1.0, 0.0), (0.1, L1[3]), (0.0, 0.0), (0.3, 0.0), (0.1, L1[2])
    return [Candidate(weight_decay=decay, l1=l1) for decay, l1 in pairs]


def singles(names: Sequence[str], like: Candidate) -> list[Candidate]:
    return [replace(like.mixing([name], "B"), init=init) for init in _LADDERS["init"] for name in names]


def mixes(ranked: Sequence[Candidate], names: Sequence[str]) -> list[Candidate]:
    """Mix the best of the `ranked` single activations. Identity and ReLU may help though they fail alone."""
    alone = {each.activations[0]: each for each in best_of_each(ranked)}
    best, *others = top = list(alone)[:3]
    partners = [name for name in dict.fromkeys([*others, BASELINE]) if name != best]
    wanted: list[tuple[Sequence[str], str]] = [([best], "B")]
    wanted += [([best, other], layout) for layout in "ED" for other in partners]
    if "Identity" in names and best != "Identity":
        wanted += [([best, "Identity"], "D"), (["Identity", best], "S"), ([best, "Identity"], "E")]
    wanted += [([other], "B") for other in others]
    wanted += [(pair, "E") for pair in combinations(partners, 2)]
    if len(top) == 3:
        wanted += [(top, "E"), (top, "T"), ([best, others[0]], "S"), ([others[0], best], "S")]
    return [next(alone[name] for name in alone if name in mix).mixing(mix, code) for mix, code in wanted]


def variations(candidate: Candidate, fields: Iterable[str] = _LADDERS) -> Iterator[Candidate]:
    """Yield the candidates that differ from it by one step in one of the fields."""
    for name in fields:
        ladder = _LADDERS[name]
        place = ladder.index(getattr(candidate, name))
        for step in (place + 1, place - 1):
            if 0 <= step < len(ladder):
                changed = replace(candidate, **{name: ladder[step]})
                yield changed.mixing(changed.activations, changed.layout)


def improved(start: Candidate, ranked: Sequence[Candidate]) -> Candidate:
    """Make every change at once that did better than `start` alone."""
    changes: dict[str, Any] = {}
    for better in ranked[: ranked.index(start)] if start in ranked else ():
        if better.model == start.model:
            changes = {k: v for k, v in vars(better).items() if v != getattr(start, k)} | changes
    return replace(start, **changes)


def best_of_each(ranked: Iterable[Candidate]) -> list[Candidate]:
    """Keep the first candidate with each mix and layout."""
    first: dict[str, Candidate] = {}
    for candidate in ranked:
        first.setdefault(candidate.model, candidate)
    return list(first.values())
