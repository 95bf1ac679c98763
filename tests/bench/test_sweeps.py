import pytest

import lanes
from lanes.bench import sweeps


@pytest.mark.parametrize("runs", [100, 1000])
def test_the_timed_grid_has_as_many_runs_as_its_figures_say(runs):
    """Left to itself, a large grid takes more than ten seeds."""
    assert lanes.sweep(**sweeps._grid(runs, 1), store=False, progress=False).attrs["runs_trained"] == runs
