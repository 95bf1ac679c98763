"""Colours that mean different things must look different, with any of the three kinds of colour blindness."""

from itertools import combinations, product

import pytest
from coloraide import Color

from lanes.models.activations import BUILT_IN, PREDEFINED
from lanes.plots.base import style
from lanes.plots.sweeps import sweep_losses

APART = 10  # CIEDE2000, in which about 1 is the least difference that can be seen
VISIONS = ["normal", "protan", "deutan", "tritan"]
SETS = {
    "activations": [entry.colour for entry in (*BUILT_IN, *PREDEFINED)],
    "classes": style.CATEGORIES,
    "mixtures": sweep_losses._MIXTURES,
}


def seen(colour, vision):
    return Color(colour) if vision == "normal" else Color(colour).filter(vision, method="machado").clip()


def free_colours(taken):
    free = ["#" + "".join(2 * digit for digit in rgb) for rgb in product("0123456789ABCDEF", repeat=3)]
    for vision in VISIONS:
        others = [seen(colour, vision) for colour in [*taken, "#FFFFFF"]]
        looks = {colour: seen(colour, vision) for colour in free}
        free = [c for c in free if all(looks[c].delta_e(other, method="2000") >= APART for other in others)]
    return " ".join(free)


@pytest.mark.parametrize("vision", VISIONS)
@pytest.mark.parametrize("name", SETS)
def test_every_pair_of_colours_can_be_told_apart(name, vision):
    colours = {colour: seen(colour, vision) for colour in [*SETS[name], "#FFFFFF"]}
    assert len(colours) == len(SETS[name]) + 1
    alike = [
        (a, b) for a, b in combinations(colours, 2) if colours[a].delta_e(colours[b], method="2000") < APART
    ]
    assert not alike, f"The last colour could be one of: {free_colours(SETS[name][:-1])}"
