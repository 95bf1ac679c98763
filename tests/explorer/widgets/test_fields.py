"""The controls."""

import numpy as np
import pytest

from lanes import LanesError
from lanes.declarations.kinds import Number, Span, Switch, WholeNumber
from lanes.declarations.settings import SETTINGS
from lanes.explorer.state.values import stated_values
from lanes.explorer.widgets.frame.fields import main_fields, more_fields, set_field
from tests.explorer.visiting import QUICK


def test_a_range_may_be_typed_with_pi(open_page):
    state = open_page(QUICK).state
    set_field(state, "range", "-pi/2, 2*π")
    assert state.setup.settings.range == pytest.approx((-np.pi / 2, 2 * np.pi))


def test_each_control_takes_back_what_it_shows(open_page):
    state = open_page("data=max&width=8&range=1,2&lane_loss=weights&view_range=0,5").state
    before = state.setup.settings.resolved()
    for field in [*main_fields(state), *(field for some in more_fields(state).values() for field in some)]:
        set_field(state, field["name"], field["value"])
    assert (state.setup.settings.resolved(), state.viewport.view_range) == (before, (0, 5))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("width", "66", "allows 64"),
        ("width", "0", "from 1 to 64"),
        ("seeds", "-3", "from 1 to 50"),
        ("l1", "much", "Give a number"),
        ("batch_size", "x", "^Batch size"),
        ("range", "4", "two numbers"),
        ("view_range", "0, x1", "^View range"),
    ],
)
def test_a_refused_edit_changes_nothing(open_page, name, text, words):
    state = open_page(QUICK, width=64).state
    before = state.setup.settings
    with pytest.raises(LanesError, match=words):
        set_field(state, name, text)
    assert state.setup.settings == before


def test_every_declared_setting_has_a_control_that_sets_it(open_page):
    state = open_page("data=max&width=8").state
    fields = {field["name"]: field for some in more_fields(state).values() for field in some}
    assert SETTINGS.keys() - fields.keys() == {"data", "model", "define", "width", "depth", "seed"}
    for name in SETTINGS.keys() & fields.keys():
        kind, field = SETTINGS[name].kind, fields[name]
        examples = {WholeNumber: ("37", 37), Number: ("0.25", 0.25), Span: ("1, 2", (1, 2))}
        examples[Switch] = "true", True
        text, value = examples.get(type(kind)) or (field["options"][-1][0], kind.names[-1])
        set_field(state, name, text)
        assert getattr(state.setup.settings, name) == value, name
        assert name in stated_values(state.setup.settings), "or the link would lose it"
        set_field(state, name, "")
        assert getattr(state.setup.settings, name) == SETTINGS[name].default, name


@pytest.mark.parametrize(
    ("query", "disabled"),
    [
        ("data=sine", "momentum weight_decay double_softmax lane_alpha lane_alpha_growth"),
        ("data=digits&optimiser=sgd&lane_loss=weights", "weight_decay noise range ood_range"),
    ],
)
def test_a_control_without_effect_is_disabled(open_page, query, disabled):
    fields = [field for some in more_fields(open_page(query).state).values() for field in some]
    assert {field["name"] for field in fields if field["attributes"].get("disabled")} == set(disabled.split())
