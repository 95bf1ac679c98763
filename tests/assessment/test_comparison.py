"""The statistics, on made-up losses whose truth is known."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from lanes.assessment.comparison import compare
from lanes.assessment.suite import FIRST_RATES

DIMS = "task", "activation", "lr", "seed"


def made_up(loss, validation_loss=None, own=False):
    tasks, activations, _, _ = loss.shape
    variables = {
        "loss": (DIMS, loss),
        "validation_loss": (DIMS, loss if validation_loss is None else validation_loss),
        "diverged": (DIMS, ~np.isfinite(loss)),
        "own": ("task", np.broadcast_to(own, tasks)),
        "resplit": ("task", np.zeros(tasks, bool)),
    }
    return xr.Dataset(variables, {"activation": list("ABCDEF"[:activations]), "lr": list(FIRST_RATES)})


def test_equal_activations_get_a_verdict_at_most_one_time_in_twenty():
    """The tails are heavy, a seed's luck carries over from task to task, and some runs overflow."""
    random, wrong, repeats = np.random.default_rng(0), [], 120
    for _ in range(repeats):
        logs = random.standard_t(2, (2, 6, 6, 10)).clip(-50, 50) + 2 * random.normal(size=(1, 6, 1, 10))
        loss = np.where(random.random(logs.shape) < 0.2, np.inf, np.exp(logs))
        found = compare(made_up(loss), True)
        wrong.append([(found[name].values != "cannot tell").any() for name in ("verdict", "task_verdict")])
    assert (np.sum(wrong, 0) <= stats.binom.ppf(0.99, repeats, 0.05)).all()


def test_the_suites_p_value_is_scipys_on_the_seeds_means_with_holms_correction():
    loss = np.exp(
        np.random.default_rng(1).normal(0, 0.2, (3, 3, 6, 8)) + np.array([0, 0.3, 0.05])[:, None, None]
    )
    found = compare(made_up(loss), True)
    logs = np.log(loss.min(2)).mean(0)
    p = [
        stats.permutation_test([logs[0] - rival], np.mean, permutation_type="samples").pvalue
        for rival in logs[1:]
    ]
    assert found["p_value"].values == pytest.approx([2 * p[0], p[1]])
    assert found["ratio"].values == pytest.approx(np.exp((logs[0] - logs[1:]).mean(1)))
    assert found["verdict"].values.tolist() == ["better", "cannot tell"]
    assert compare(made_up(loss), False)["verdict"].values.tolist() == ["", ""]


def test_the_test_loss_has_no_say_in_the_rate():
    loss, validation = np.ones((2, 1, 2, 6, 8))
    loss[0, 0, 0], validation[0, 0, 3] = 1e-9, 0.1
    found = compare(made_up(loss, validation), True)
    assert (found["best_lr"][0, 0] == FIRST_RATES[3]).all() and found["ratio"].item() == 1
    assert found["working_rates"].values.tolist() == [[1, 6]]


def test_neither_one_task_nor_a_users_data_decides_over_the_suite():
    loss = np.ones((5, 2, 6, 8))
    loss[:, 0] = np.array([1e-9, 3, 3, 3, 1e-9])[:, None, None]
    found = compare(made_up(loss, own=[False] * 4 + [True]), True)
    assert found["ratio"].item() == pytest.approx((27 / 10) ** (1 / 4))
    assert found["verdict"].item() == "worse"
