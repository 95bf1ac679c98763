"""Typed activations in the page, without a browser."""

import numpy as np
import pytest

import lanes
from lanes.explorer.link import MAX_LENGTH
from lanes.explorer.state.definitions import MOST_DEFINITIONS, YOUR_OWN
from lanes.explorer.state.snippet import python_snippet
from lanes.explorer.widgets.frame.fields import set_field
from lanes.models.activations import activation_names
from lanes.plots.catalogue import make_plot
from tests.explorer.visiting import run_until, show, texts, type_activation

QUICK = "tab=discover&width=4&samples=100&epochs=2&seeds=1"


def type_in(page, text, use=None):
    return type_activation(page, text, use or (lambda name: page.state.setup.change(model=f"{name}(B)")))


def test_two_visitors_give_one_name_two_meanings(open_page):
    first, before = open_page(QUICK), activation_names()
    second = open_page(QUICK, first.state.host)
    for page, text in (first, "Mine = z^2"), (second, "Mine = tanh(z)"):
        type_in(page, text)
    for page, function in (first, np.square), (second, np.tanh):
        (segment,) = run_until(page).state.player.snapshot.model.network.hidden[0].segments
        assert segment.applied.curve(np.array([0.5]))[0] == pytest.approx(function(0.5))
    assert activation_names() == before
    assert "Mine" not in open_page(QUICK, first.state.host).controls.form["activations"]


def test_the_link_pins_and_snippet_carry_a_definition_and_the_new_settings(open_page):
    page = open_page(QUICK)
    for name, text in {
        "optimiser": "adamw",
        "weight_decay": "0.5",
        "schedule": "cosine",
        "init": "matched",
    }.items():
        set_field(page.state, name, text)
    type_in(page, "Spare = z^3", lambda name: None)
    type_in(page, "Mine = z*sigmoid(b*z), b = 1")
    run_until(page).controls.receive(["press", "pin", 1])
    type_in(page, "Mine = z*sigmoid(b*z), b = 3", lambda name: None)  # the network follows the new meaning
    shown = run_until(page).state.player.snapshot
    assert shown.settings.define.endswith("b = 3") and shown.settings.weight_decay == 0.5

    again = run_until(open_page(page.shell.query)).state
    assert (again.messages.line, again.pinboard.pins, again.setup.definitions) == (
        ("", ""),
        page.state.pinboard.pins,
        page.state.setup.definitions,
    )
    assert again.pinboard.pins[0].settings.define.endswith("b = 1")
    assert show(page, "inside").cards["shapes"].data.equals(lanes.learnt_shapes(shown.model))
    exec(python_snippet(shown), names := {})
    for weights in again.player.snapshot.weights, names["model"].vector():
        np.testing.assert_array_equal(weights, shown.weights)


def test_an_old_pin_brings_its_formula_to_the_network_alone(open_page):
    page = open_page(QUICK)
    type_in(page, "Mine = z^2")
    run_until(page).controls.receive(["press", "pin", 1])
    type_in(page, "Mine = z^3")
    pins = show(page, "pins").table
    assert texts(pins)[0]["Definitions"] == "Mine = z^2"
    pins.receive(["Open", 0])
    assert "earlier formula: Mine = z^2" in page.state.messages.line[1]
    for setup in page.state.setup, open_page(page.link.write()).state.setup:
        setup.change(lr=0.1)
        assert (setup.settings.define, setup.define) == ("Mine = z^2", "Mine = z^3")


def test_a_kept_assessment_says_that_it_brings_back_its_formula(open_page):
    page = open_page("tab=gallery&define=Mine=z^2&assess.activation=Mine")
    tab, kept = page.tabs["assess"], page.tabs["assess"].origin()
    type_in(page, "Mine = z^3", lambda name: None)
    tab.restore(kept)
    assert tab.origin() == kept
    assert page.state.messages.line[1] == "You have Mine = z^2 again, as in this result. It was Mine = z^3."


def test_many_definitions_push_the_oldest_out_but_not_one_in_use(open_page):
    page = open_page(QUICK)
    type_in(page, "Kept = z^2")
    for number in range(2 * MOST_DEFINITIONS):
        type_in(page, f"F{number} = z*{number + 2}" + " + sin(z)" * number, lambda name: None)
        assert (
            len(page.state.setup.definitions) <= MOST_DEFINITIONS and len(page.link.write()) < MAX_LENGTH / 2
        )
    assert [page.state.setup.definitions[at].name for at in (0, -1)] == ["Kept", "F39"]


@pytest.mark.parametrize(
    "text", ["", "ReLU = z^2", "F = 3", "F = __import__('os')", "F = z + q", "F = " + "z+" * 999]
)
def test_a_mistake_is_named_and_changes_nothing(open_page, text):
    page = open_page(QUICK)
    assert type_in(page, text)["mistake"]
    assert page.dialog.opened and (page.state.setup.definitions, page.state.setup.settings.model) == (
        (),
        "ReLU-Sine(D)",
    )


def test_the_sound_definitions_of_a_damaged_link_are_kept(open_page):
    state = open_page(f"{QUICK}&model=Good(B)&define=Bad=1/z;Good=z^3").state
    assert "Bad has a pole" in state.messages.line[1] and state.setup.settings.define == "Good = z^3"


def test_the_theory_takes_a_typed_activation(open_page):
    page = run_until(open_page("tab=theory&theory.units=2"))
    view = page.tabs["theory"]
    erf = view.statement.text
    view.menus["activation"].value = YOUR_OWN
    page.dialog.receive(["use", "Mine = erf(z/sqrt(2))", 1])
    assert run_until(page).tabs["theory"].statement.text == erf.replace("Erf", "Mine")
    assert "Mine has the critical weight variance 1.571" in view.depth.statement.text
    assert view.spectrum.data.activation == view.depth.cards["variance"].data.activation == "Mine"
    assert open_page(page.shell.query).tabs["theory"].activation == "Mine"


@pytest.mark.parametrize(("width", "tiles"), [(3, 6), (40, 2)])
def test_each_units_shape_is_drawn(width, tiles):
    model = lanes.train(model="PReLU(B)", width=width, seeds=1, epochs=1, samples=100, lr=0.01).model()
    shapes = lanes.learnt_shapes(model)
    plot = make_plot(shapes)
    assert len(plot.frames.data["x"]) == tiles
    slopes = [(y[50] - y[0]) / (y[100] - y[50]) for y in plot.curves.data["ys"]]  # left of 0, over right
    assert slopes == pytest.approx(shapes["learnt"].values.ravel(), abs=1e-4)
