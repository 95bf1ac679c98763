import socket

import pytest

from lanes import LanesError
from lanes.explorer import server
from lanes.explorer.hosting.limits import Limits


def test_flags_win_over_the_environment_and_that_over_defaults(cli, monkeypatch):
    made = []

    def host(limits):
        made.append(limits)
        raise LanesError("far enough")

    monkeypatch.setattr(server, "Host", host)
    monkeypatch.setenv("LANES_MAX_WIDTH", "64")
    monkeypatch.setenv("LANES_MAX_SWEEP_RUNS", "7")
    cli("explore", "--max-width", 32, "--no-browser")
    assert made == [Limits(width=32, sweep_runs=7)]


@pytest.mark.parametrize(
    ("flags", "words"), [(["--port", 70000], "0 to 65535"), (["--max-seeds", 0], "limit on seeds is 0")]
)
def test_bad_flags_are_named(cli, flags, words):
    outcome = cli("explore", "--no-browser", *flags)
    assert outcome.status == 2
    assert words in outcome.err


def test_a_bad_limit_in_the_environment_is_named(cli, monkeypatch):
    monkeypatch.setenv("LANES_MAX_SEEDS", "many")
    assert "LANES_MAX_SEEDS is 'many'" in cli("explore", "--no-browser").err


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("explore", "--no-browser", "--port", taken.getsockname()[1])
    assert outcome.status == 2
    assert "is in use" in outcome.err
