"""On any walk, no finished result is lost, and none is shown under other settings than its own."""

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import lanes
from lanes.explorer.hosting.host import Host
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.page import Page
from lanes.explorer.state import results
from lanes.explorer.state.messages import Messages
from lanes.explorer.state.results import Origin, Results
from tests.explorer.visiting import run_until, show, type_activation

X = np.linspace(1, 2, 30)
FRAME = pd.DataFrame({"x": X, "a": 2 * X, "b": X**2})
TABS = st.sampled_from(["discover", "eliminate", "compare", "own_data"])
START = "v=1&tab=eliminate&width=2&seeds=2&epochs=1&samples=30&compare.sets=sine&compare.widths=2"
START += "&compare.models=ReLU(B)&compare.seeds=1&compare.more=epochs=1;lr=0.01;samples=30"


class Visit(RuleBasedStateMachine):
    """A result is a token here, made through the tab's own `produce`, so that a walk takes no searching.

    The test writes down for itself what each was made under, from what a visitor can see.
    """

    def __init__(self):
        super().__init__()
        self.page = page = Page(Host(Limits()), START)
        self.state, self.made, self.history = page.state, {}, []
        self.tabs = {key: page.tabs[key] for key in ("discover", "eliminate", "compare")}
        self.tabs["own_data"] = page.tabs["own_data"].mix
        self.picked = set()  # the tabs in which a kept result was asked for by name
        for tab in self.tabs.values():
            tab.refresh = lambda: None  # nothing can draw a token
        page._downloads = list
        run_until(page)

    def teardown(self):
        self.page.close()
        self.state.host.queue.close(60)

    def circumstances(self, key):
        state, run = self.state, self.state.setup.settings
        data = run.data_name, run.noise, run.samples, state.targets
        own = {
            "discover": (data, state.target, self.tabs["discover"].seed),
            "eliminate": (data, run.model, run.define, run.resolved().lr, run.seed + state.player.run),
            "compare": (self.tabs["compare"].widths,),
            "own_data": (data, state.setup.define),
        }
        return key, *own[key]

    def act(self, action):
        self.history.append(self.page.link.write())
        action()
        run_until(self.page)

    @initialize()
    def have_something_to_lose(self):
        self.read_a_table_again(["a", "b"])
        for key in self.tabs:
            self.make_a_result(key)

    @rule(key=TABS)
    def make_a_result(self, key):
        show(self.page, key)
        self.made[self.circumstances(key)] = token = object()
        self.tabs[key].produce(lambda: token)
        self.picked.discard(key)
        run_until(self.page)

    @rule(change=st.sampled_from([{"data": "sine"}, {"data": "max"}, {"lr": 0.1}, {"model": "Tanh-Sine(D)"}]))
    def change_a_setting(self, change):
        self.act(lambda: self.state.setup.change(**change, **{"samples": 30} if "data" in change else {}))

    @rule(names=st.sampled_from([["a", "b"], ["b", "a"]]))
    def read_a_table_again(self, names):
        data = lanes.make_data(FRAME, target=names, name="+".join(names))
        self.act(lambda: self.state.setup.change(data=data))

    @rule(control=st.sampled_from(["target", "run", "seed", "widths"]))
    def turn_a_tabs_own_control(self, control):
        holder, values = {
            "target": (self.state.viewport, ("b", "a")),
            "run": (self.state.player, (1, 0)),
            "seed": (self.tabs["discover"], (1, 0)),
            "widths": (self.tabs["compare"], ("3", "2")),
        }[control]
        self.act(lambda: setattr(holder, control, values[getattr(holder, control) == values[0]]))

    @rule(power=st.integers(2, 3))
    def type_an_activation(self, power):
        use = lambda name: self.state.setup.change(model=f"{name}-Sine(D)")  # noqa: E731
        self.act(lambda: type_activation(self.page, f"Mine = z^{power}", use))

    @precondition(lambda self: self.history)
    @rule(steps=st.integers(1, 4))
    def go_back(self, steps):
        self.page.link.read(self.history[-min(steps, len(self.history))])
        run_until(self.page)

    @rule()
    def pin_the_run_or_open_the_pin(self):
        if not self.state.pinboard.pins:
            self.state.pinboard.add(self.state.player.fresh)
        else:
            self.act(lambda: self.state.open(self.state.pinboard.pins[0].settings, "eliminate"))

    @precondition(lambda self: self.made)
    @rule(which=st.integers(0, 50))
    def pick_a_kept_result(self, which):
        (key, *_), token = list(self.made.items())[which % len(self.made)]
        show(self.page, key)
        (entry,) = (each for each in self.state.results.of_tab(self.tabs[key].key) if each.value is token)
        assert entry.number in self.tabs[key].kept_menu.options.values()
        self.act(lambda: setattr(self.tabs[key].kept_menu, "value", entry.number))
        self.picked.add(key)
        assert self.tabs[key].result is token

    @invariant()
    def results_are_kept_and_shown_as_what_they_are(self):
        assert self.state.messages.line[0] != "error"
        kept = {each.value for tab in self.tabs.values() for each in self.state.results.of_tab(tab.key)}
        assert kept == set(self.made.values())
        for key, tab in self.tabs.items():
            if tab.result is not self.made.get(self.circumstances(key)):
                assert tab.result is not None and (key in self.picked or key == "compare")
                assert key != self.state.tab or "other settings" in tab.kept_menu.label


TestVisit = Visit.TestCase
TestVisit.settings = settings(
    phases=[Phase.generate],  # a failing walk is short enough as it is
    max_examples=12,
    stateful_step_count=25,
    suppress_health_check=list(HealthCheck),
)


def test_the_result_unused_for_longest_makes_room_with_a_message(monkeypatch):
    monkeypatch.setattr(results, "MAX_BYTES", 2500)
    kept = Results(messages := Messages())
    first, second, third = (Origin.of("tab", lanes.Settings(name)) for name in ("sine", "max", "xor"))
    for origin in first, second, third:
        kept.get(first)
        kept.put(origin, {"values": np.zeros(1000, np.uint8)})
    assert [origin in kept for origin in (first, second, third)] == [True, False, True]
    assert "the result for max was dropped" in messages.line[1]
    kept.put(first, "stopped halfway", complete=False)
    assert "values" in kept.get(first)
