"""Reported errors and intervals against fresh rows, over simulated tables.

`python -m tests.data.test_honest_errors` gives the manual's figures, with default training.
"""

import logging

import numpy as np
import pandas as pd
import pytest

import lanes


def simulate(kind, rows, random):
    """Grouped rows are five readings of each specimen, whose inputs nearly repeat and give it away."""
    readings = 5 if kind == "grouped" else 1
    x = random.uniform(-2, 2, (rows // readings, 3)).repeat(readings, 0) + random.normal(0, 0.01, (rows, 3))
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 2 + random.normal(0, 0.5, rows // readings).repeat(readings)
    frame = pd.DataFrame(x, columns=list("abc")).assign(y=y + random.normal(0, 0.1, rows))
    if kind == "grouped":
        frame.insert(0, "specimen_id", np.arange(rows) // readings)
    if kind == "drifting":
        frame.insert(0, "date", pd.date_range("2020-01-01", periods=rows))
        frame["y"] += random.normal(0.01, 0.1, rows).cumsum()
    return frame


def trial(kind, seed, **training):
    """Give the reported RMSE over that of fresh rows, whether its interval holds, and the coverage.

    The fresh rows of a drifting table are the next 15 %.
    """
    frame = simulate(kind, 345 if kind == "drifting" else 5300, np.random.default_rng(seed))
    data, fresh = lanes.make_data(frame[:300]), frame[300:]
    model = lanes.train(data, **training).model()
    errors = lanes.prediction_errors(model, data).sel(target="y", predictor="network")
    predicted = lanes.predict(model, fresh, interval=0.9)
    rmse = np.sqrt(np.mean((predicted.y - fresh.y) ** 2))
    covered = fresh.y.between(predicted["y low"], predicted["y high"]).mean()
    return errors.rmse.item() / rmse, errors.rmse_low.item() < rmse < errors.rmse_high.item(), covered


@pytest.mark.parametrize(("kind", "factor"), [("independent", 1.25), ("grouped", 1.25), ("drifting", 2)])
def test_errors_and_intervals_hold_on_fresh_rows(kind, factor):
    ratios, _, covered = np.transpose([trial(kind, seed, seeds=1, lr=0.01, epochs=100) for seed in range(16)])
    assert 1 / factor < np.median(ratios) < factor
    assert kind == "drifting" or 0.86 < covered.mean() < 0.94


if __name__ == "__main__":
    logging.disable()
    for name in ("independent", "grouped", "drifting"):
        found = np.array([trial(name, seed) for seed in range(60)])
        print(
            name,
            np.quantile(found[:, 0], [0.5, 0.1, 0.9]).round(2),
            found[:, 1:].mean(0).round(3),
            flush=True,
        )
