"""Colours that mean different things must look different, with any of the three kinds of colour blindness."""

from itertools import combinations

import pytest
from coloraide import Color

from lanes.models.activations import BUILT_IN, PREDEFINED
from lanes.plots.base import style
from lanes.plots.sweeps import sweep_losses

APART = 10  # CIEDE2000, in which about 1 is the least difference that can be seen
SETS = {
    "activations": [entry.colour for entry in (*BUILT_IN, *PREDEFINED)],
    "classes": style.CATEGORIES,
    "mixtures": sweep_losses._MIXTURES,
}


def seen(colour, vision):
    return Color(colour) if vision == "normal" else Color(colour).filter(vision, method="machado").clip()


@pytest.mark.parametrize("vision", ["normal", "protan", "deutan", "tritan"])
@pytest.mark.parametrize("name", SETS)
def test_every_pair_of_colours_can_be_told_apart(name, vision):
    colours = {colour: seen(colour, vision) for colour in [*SETS[name], "#FFFFFF"]}
    assert len(colours) == len(SETS[name]) + 1
    alike = [
        (a, b) for a, b in combinations(colours, 2) if colours[a].delta_e(colours[b], method="2000") < APART
    ]
    assert not alike
