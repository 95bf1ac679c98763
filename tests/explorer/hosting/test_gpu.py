"""The page on a machine with a GPU, which is pretended."""

import time

import pytest

from lanes import LanesError
from lanes.explorer.hosting.host import Host
from lanes.explorer.widgets.frame.fields import main_fields, set_field
from lanes.training.engines import choice, hardware
from tests.explorer.visiting import run_until

QUICK = "width=4&samples=30&epochs=2&tab=discover"


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(hardware, "is_present", lambda device: device != "mps")
    monkeypatch.setattr(hardware, "unavailable_reason", lambda device: None)
    monkeypatch.setattr(hardware, "gpu_name", lambda: "Pretend 9000")


def test_a_gpu_is_named_and_brings_a_thousand_seeds(gpu, open_page, monkeypatch):
    monkeypatch.setattr(choice.FUSED_CUDA, "start", choice.FUSED_CPU.start)
    monkeypatch.setattr(choice.FUSED_CUDA, "check", lambda group: None)
    monkeypatch.setattr(choice, "_best_first", lambda *given: [choice.FUSED_CUDA])
    page = run_until(open_page(f"{QUICK}&seeds=60&run=59", Host()))
    assert page.shell.status.endswith("fused engine on Pretend 9000") and page.shell.note == ""
    assert (page.state.player.snapshot.settings.seed, page.state.messages.line) == (59, ("", ""))
    assert [field["suggested"][-1] for field in main_fields(page.state) if "suggested" in field] == [1000]
    with pytest.raises(LanesError, match="allows 1,000"):
        set_field(page.state, "seeds", "1001")


def test_the_hosts_own_limit_on_seeds_holds_with_a_gpu(gpu, monkeypatch):
    monkeypatch.setenv("LANES_MAX_SEEDS", "50")
    assert Host().limits.seeds == 50


def test_the_page_says_why_the_cpu_took_over(gpu, open_page, monkeypatch):
    monkeypatch.setattr(hardware, "unavailable_reason", lambda device: "its driver is too old")
    monkeypatch.setattr(choice, "SHORT_JOB_SECONDS", 0)
    page = run_until(open_page(f"{QUICK}", Host()))
    assert page.shell.status.endswith("fused engine on cpu") and "its driver is too old" in page.shell.note
    page.state.setup.change(device="cpu")
    assert run_until(page).shell.note == ""


def test_a_server_prepares_its_gpu_once(gpu, monkeypatch):
    host, calls = Host(), []
    monkeypatch.setattr(choice, "prepare_gpu", lambda: calls.append(1))
    host.warm_up()
    host.warm_up()
    while len(host.queue):
        time.sleep(0.01)
    assert calls == [1]


def test_the_page_says_why_a_gpu_is_unused_even_for_a_short_run(open_page, monkeypatch):
    monkeypatch.setattr(hardware, "unused_gpu_note", lambda: "The GPU is not used: its driver is too old.")
    page = open_page(QUICK)
    page.state.host.warm_up()
    run_until(page, lambda: "its driver is too old" in page.shell.note)
    page.state.setup.change(device="cpu")
    assert run_until(page).shell.note == ""
