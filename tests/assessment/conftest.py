from dataclasses import replace

import pytest

from lanes.assessment import suite


@pytest.fixture
def short_suite(monkeypatch):
    """Two of the suite's tasks, with few samples and epochs."""
    tasks = [each for each in suite.SUITE if each.name in ("smooth", "extrapolation")]
    short = [each._replace(settings=replace(each.settings, samples=200, epochs=12)) for each in tasks]
    monkeypatch.setattr(suite, "SUITE", tuple(short))
    return short
