"""The shipped results must be what this release would train. docs/reproduction.md says how to renew them."""

import pytest

from lanes import Settings, Training
from lanes.sweeps.bundled import thesis_results
from lanes.sweeps.models import pick_run, settings_values
from lanes.sweeps.running.plan import Configuration, Plan


def test_every_run_has_the_key_that_it_would_get_today():
    """Keys cover the numerics version, the protocol and the data's content."""
    shipped = thesis_results()
    labels = shipped[["data", "model", "width", "depth", "lane_loss"]].to_dataframe().to_dict("records")
    rows = [Settings(**row) for row in labels]
    plan = Plan([Configuration.of(row) for row in rows], shipped["seed"].values.tolist())
    assert (plan.keys.astype(str) == shipped["key"].values).all()


@pytest.mark.parametrize(
    ("data", "lr", "model", "width"),
    [
        ("max-of-sines", 1e-4, "Identity(B)", 8),  # stops early
        ("max-of-sines", 1e-4, "Sigmoid(B)", 4),
        ("poly-v2", 1e-5, "Sine(B)", 8),
        ("poly-v2", 1e-5, "Tanh-Identity-ReLU-Sine(DQL)", 8),
        ("poly-v2", 1e-5, "LogExp-Sine-ReLU-Identity(DQL)", 8),
    ],
)
def test_a_run_trains_to_the_same_loss_again(data, lr, model, width):
    """These runs are not chaotic: a change of 1e-6 in their first weights moves their loss by under 1e-4."""
    run = pick_run(thesis_results(), data=data, lr=lr, model=model, width=width, seed=0)
    again = Training([Settings(**settings_values(run))]).run().runs
    assert again["validation_loss"].item() == pytest.approx(run["validation_loss"].item(), rel=1e-3)
    assert again["epochs"].item() == run["epochs"].item()
