"""The page on a machine with a GPU, which is pretended."""

import time

import pytest

from lanes import LanesError
from lanes.explorer.hosting.host import Host
from lanes.explorer.widgets.frame.fields import main_fields, set_field
from lanes.training.engines import choice, hardware

QUICK = "width=4&samples=30&epochs=2"


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(hardware, "is_present", lambda device: device != "mps")
    monkeypatch.setattr(hardware, "device_obstacle", lambda device: None)
    monkeypatch.setattr(hardware, "card_name", lambda: "Pretend 9000")


def test_a_card_is_named_and_brings_a_thousand_seeds(card, open_page, run_until, monkeypatch):
    way = choice.find_way("fused", "cuda")
    monkeypatch.setattr(way, "start", choice.find_way("fused", "cpu").start)
    monkeypatch.setattr(way, "is_ready", lambda group: True)
    monkeypatch.setattr(choice._Choice, "ways", lambda self: iter([way]))
    page = run_until(open_page(f"{QUICK}&seeds=1000&run=999", Host()))
    assert page.shell.status.endswith("fused engine on Pretend 9000") and page.shell.note == ""
    assert (page.state.player.snapshot.settings.seed, page.state.messages.line) == (999, ("", ""))
    assert [field["suggested"][-1] for field in main_fields(page.state) if "suggested" in field] == [1000]
    with pytest.raises(LanesError, match="allows 1,000"):
        set_field(page.state, "seeds", "1001")


def test_the_hosts_own_limit_on_seeds_holds_with_a_card(card, monkeypatch):
    monkeypatch.setenv("LANES_MAX_SEEDS", "50")
    assert Host().limits.seeds == 50


def test_the_page_says_why_the_cpu_took_over(card, open_page, run_until, monkeypatch):
    monkeypatch.setattr(hardware, "device_obstacle", lambda device: "its driver is too old")
    monkeypatch.setattr(choice, "PATIENCE_SECONDS", 0)
    page = run_until(open_page(f"{QUICK}&tab=discover", Host()))
    assert page.shell.status.endswith("fused engine on cpu") and "its driver is too old" in page.shell.note
    page.state.setup.change(device="cpu")
    assert run_until(page).shell.note == ""


def test_a_server_prepares_its_card_once(card, monkeypatch):
    host, calls = Host(), []
    monkeypatch.setattr(choice, "prepare_card", lambda: calls.append(1))
    host.warm_up()
    host.warm_up()
    while len(host.queue):
        time.sleep(0.01)
    assert calls == [1]
