from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanes import LanesError, Settings
from lanes.explorer.state import editing
from lanes.models.layouts import LAYOUTS


@given(st.lists(st.tuples(st.sampled_from(list(LAYOUTS)), st.integers(1, 50), st.integers(1, 4)), max_size=6))
def test_any_walk_through_layouts_and_widths_stays_valid(walk):
    settings = Settings(model="[Sine:3+Tanh:2 | Sine:2]")
    for code, width, depth in walk:
        settings = replace(settings, **editing.with_layout(settings, code, 50))
        settings = replace(settings, **editing.with_width(settings, width, 50))
        assert settings.model.endswith(f"({code})")
        assert settings.width <= 50 and abs(settings.width - width) < 4
        settings = replace(settings, depth=max(depth, LAYOUTS[code].least_depth))


def test_a_layout_keeps_the_activations_chosen():
    changes = editing.with_layout(Settings(model="Tanh-GELU(D)", width=16), "T", 64)
    assert changes == {"model": "Tanh-GELU-ReLU(T)", "width": 15, "depth": None}


def test_activations_are_replaced_added_and_removed():
    settings = Settings(model="ReLU-Sine-Tanh(E)", width=9)
    assert editing.with_activation(settings, 1, "erf", 64)["model"] == "ReLU-Erf-Tanh(E)"
    assert editing.with_activation(settings, 3, "Erf", 64) == {"model": "ReLU-Sine-Tanh-Erf(E)", "width": 8}
    assert editing.with_activation(settings, 2, None, 64) == {"model": "ReLU-Sine(E)", "width": 10}


def test_a_hand_built_network_changes_one_activation_throughout():
    settings = Settings(model="[ReLU:2 > LeakyReLU:2 | Sine:1 > ReLU:3]")
    changed = editing.with_activation(settings, 0, "Tanh", 64)
    assert changed == {"model": "[Tanh:2 > LeakyReLU:2 | Sine:1 > Tanh:3]"}
    with pytest.raises(LanesError, match="Edit lanes"):
        editing.with_width(settings, 8, 64)
