from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanes import Settings, make_data
from lanes.explorer.hosting.host import Host
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.link import Link
from lanes.explorer.state.pins import Pin
from lanes.explorer.state.setup import EXAMPLE
from lanes.explorer.state.values import READERS
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.catalogue import TABS
from lanes.explorer.tabs.gallery.tab import GALLERY

FIXTURE = (Path(__file__).parents[1] / "fixtures/link-v1.txt").read_text().strip()
SMALL = Host(Limits(width=64, depth=4, seeds=12, epochs=300, samples=20_000, weights=30_000))
ROOMY = Host(Limits())


def follow(query, host=ROOMY):
    state = VisitorState(host)
    views = {tab.key: tab(state) for tab in TABS}
    link = Link(state, views)
    link.read(query)
    return state, views, link


def test_a_link_of_format_1_opens():
    state, views, link = follow(FIXTURE)
    assert state.messages.line == ("", "")
    assert state.setup.settings == Settings(
        "max", "ReLU-Tanh-Sine(T)", width=12, depth=3, lr=0.003, seed=4, epochs=6, patience=0, batch_size=32,
        optimiser="sgd", momentum=0.5, l1=1e-5, l2=1e-4, lane_loss="variance", lane_alpha=1e-3,
        lane_alpha_growth=1, samples=400, noise=0.1, range=(-1, 2), ood_range=(-2, 4), data_seed=7,
    )  # fmt: skip
    assert (state.setup.seeds, state.setup.engine, state.setup.device, state.player.pace) == (
        3,
        "fused",
        "cpu",
        30,
    )
    assert (state.player.run, state.player.epoch, state.player.off, state.tab) == (2, 4, [0, 2], "pins")
    assert (state.viewport.view_range, state.viewport.inputs, views["landscape"].plane) == (
        (-3, 3),
        ["x2", "x1"],
        "random",
    )
    (pin,) = state.pinboard.pins
    assert (pin.settings.model, pin.epoch, pin.off) == ("[Sine:2 | ReLU:1+Tanh:1]", 2, (1,))
    assert link.write() == FIXTURE


def test_what_format_1_leaves_out_keeps_its_meaning():
    run = follow("v=1&data=sine&model=ReLU-Sine(D)&width=32")[0].setup.settings.resolved()
    assert (run.lr, run.epochs, run.patience, run.batch_size, run.depth) == (0.01, 200, 20, 16, 2)
    assert (run.optimiser, run.momentum, run.lane_alpha, run.lane_alpha_growth) == ("adam", 0.9, 5e-5, 1.1)


def test_the_tabs_keep_their_released_keys():
    released = "train inside landscape eliminate discover pins compare assess theory own_data gallery"
    assert sorted(tab.key for tab in TABS) == sorted(released.split())


def test_formulas_odd_names_and_every_digit_survive():
    state, _, link = follow("")
    state.setup.change(data="y = a*b + c^2", range=(0.1, 1 / 3), lr=1 / 7, batch_norm=True)
    state.viewport.inputs = ["a,b%2C", "c&d=é"]
    again = follow(link.write())[0]
    assert (again.setup.settings, again.viewport.inputs, again.messages.line) == (
        state.setup.settings,
        state.viewport.inputs,
        ("", ""),
    )


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("width=128", "allows 64"),
        ("model=[ReLU:40|Sine:40]", "allows 64"),
        ("depth=5", "allows 4"),
        ("seeds=13", "allows 12"),
        ("epochs=301", "allows 300"),
        ("samples=20001", "allows 20,000"),
        ("model=ReLU&width=64&depth=4&seeds=10", "allows 30,000"),
        ("width=32&batch_size=500", "allows 468"),
        ("pin1.width=128", "allows 64"),
        ("pin1.epochs=5000", "allows 300"),
        ("width=7", "Use 6 or 8"),
        ("width=wide", "Give a whole number"),
        ("lr=nan", "Give a number"),
        ("model=Relu-Sign(D)", "Did you mean"),
        ("data=results.csv", "no data set's name"),
        ("data=../sine/", "Unknown data set"),
        ("tab=nowhere", "Unknown tab"),
        ("landscape.resolution=100000", "cannot be"),
        ("view_range=3,1", "lower one first"),
        ("colour=red", "no setting called"),
        ("v=2&width=8", "Update lanes"),
        ("width=" + "8" * 9000, "length of the link"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_value_is_named_and_limits_hold(query, words):
    state = follow(query, SMALL)[0]
    assert state.messages.line[0] == "error"
    assert words in state.messages.line[1]
    SMALL.limits.check(state.setup.settings, state.setup.seeds)
    assert not state.pinboard.pins


def test_the_sound_part_of_a_damaged_link_is_kept():
    state = follow("data=max&model=Tanh(B)&width=8&epochs=-4&seeds=3&noise=0.1")[0]
    assert (state.setup.settings, state.setup.seeds) == (Settings("max", "Tanh(B)", width=8, noise=0.1), 3)
    assert "epochs is -4" in state.messages.line[1]


def test_an_upload_stays_with_its_visitor():
    state, _, link = follow("")
    state.setup.change(data=make_data([[i, i % 7] for i in range(60)], list(range(60)), name="mine.csv"))
    other = follow(link.write())[0]
    assert (other.setup.settings.data, other.setup.uploads) == (EXAMPLE.data, [])
    assert "'mine.csv'" in other.messages.line[1]


def test_a_visitors_own_link_finds_their_upload_and_each_pin_on_it():
    state, _, link = follow("")
    table = make_data([[i, i % 7] for i in range(60)], list(range(60)), name="mine.csv")
    state.setup.change(data=table)
    state.pinboard.pins = pins = [Pin(Settings(table, name).resolved()) for name in ("ReLU(B)", "Sine(B)")]
    query = link.write()
    link.read("data=max&pin1.data=max")
    link.read(query)
    assert (state.setup.settings.data, state.pinboard.pins, state.messages.line) == (table, pins, ("", ""))


@pytest.mark.parametrize(
    "exhibit", [one for some in GALLERY.values() for one in some], ids=lambda one: one["title"]
)
def test_gallery_links_open_without_complaint(exhibit):
    assert follow(exhibit["query"])[0].messages.line == ("", "")


KEYS = [*READERS, *follow("")[2].parameters, "upload", "pin1.model", "pin1.off", "pin2.width", "pin1.upload"]
VALUES = st.one_of(
    st.text(max_size=12),
    st.integers(-3, 2**70).map(str),
    st.floats().map(str),
    st.sampled_from([value for _, value in parse_qsl(FIXTURE)] + ["", "1,", "1e400", "[", "y=x^", "mnist"]),
)
DAMAGED = st.one_of(
    st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=6).map(urlencode),
    st.builds(
        lambda at, length, text: FIXTURE[:at] + text + FIXTURE[at + length :],
        st.integers(0, len(FIXTURE)),
        st.integers(0, 30),
        st.text(max_size=4),
    ),
)


@settings(max_examples=250)
@given(DAMAGED)
def test_any_link_leaves_a_valid_state_whose_own_link_is_stable(query):
    state, _, link = follow(query, SMALL)
    SMALL.limits.check(state.setup.settings, state.setup.seeds)
    assert state.player.run < state.setup.seeds
    again, _, second = follow(link.write(), SMALL)
    assert again.messages.line == ("", "")
    assert second.write() == link.write()
