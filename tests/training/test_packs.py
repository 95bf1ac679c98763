"""Runs that share each vector must give the bits that each gives alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanes import Settings, Training
from lanes.training.engines.fused import engine as fused
from lanes.training.oracle import train_plainly
from tests.training.test_engines import NAMES, RATIO, SMALL, networks, table


def trained(runs, least_pack):
    """Tiny trainings are not worth a pack, so the engine's own choice is overruled."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fused, "least_pack", lambda group: least_pack)
        training = Training(runs, engine="fused", device="cpu", threads=1)
    training.run()
    return training.result(best=False)


def assert_same_in_a_pack(**values):
    """There are whole packs and a short one, and every other run diverges."""
    shared = Settings(**SMALL | {"epochs": 2} | values)
    runs = [run for seed in range(10) for run in shared.runs([seed], [1e30, 1e-3])]
    packed, single = trained(runs, 1), trained(runs, np.inf)
    assert packed.weights[1::2].tobytes() == single.weights[1::2].tobytes()
    assert packed.runs.drop_vars("seconds").equals(single.runs.drop_vars("seconds"))
    return packed


def test_a_pack_matches_the_plain_loop_beside_diverging_runs():
    result = assert_same_in_a_pack(optimiser="sgd")
    assert list(result.runs.status) == ["diverged", "done"] * 10
    for run in (1, 15, 19):
        plain = train_plainly(result.settings[run], 2)
        np.testing.assert_allclose(result.weights[run], plain.model.vector(), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        *({"model": f"{name}-Sine(D)", "width": 6} for name in NAMES),
        *({"width": width, "depth": 3} for width in (2, 10, 14, 34, 70)),
        *({"batch_size": size} for size in (1, 5)),
        {"optimiser": "adamw", "weight_decay": 3, "l1": 0.02, "l2": 0.3, "schedule": "cosine"},
        {"optimiser": "sgd", "momentum": 0.5, "l1": 0.02, "schedule": "plateau", "epochs": 6, "patience": 2},
        {"model": "Mish-ELU-Gaussian-Ratio(DQL)", "define": RATIO, "width": 12},
        {"model": "Snake-PReLU(MM)", "l2": 0.3},
        {"model": "Mish(B)"},
        {"data": "spiral", "range": None},
        {"data": "spiral", "range": None, "double_softmax": True},
        *(
            table(targets, weighted) | {"batch_size": 16}
            for targets, weighted in [(5, False), (3, True), (0, True)]
        ),
    ],
    ids=lambda values: "-".join(str(value)[:12] for value in values.values()),
)
def test_every_feature_keeps_its_bits(values):
    assert_same_in_a_pack(**values)


@settings(max_examples=15)
@given(network=networks(), inputs=st.integers(1, 9))
def test_hand_built_networks_keep_their_bits(network, inputs):
    assert_same_in_a_pack(data="y = " + " - ".join(f"x{i + 1}" for i in range(inputs)), model=network, l2=0.1)


def test_a_neighbours_huge_sines_change_no_bit():
    runs = Settings(**SMALL | {"model": "Sine(B)", "epochs": 2}).runs(2)
    weights = Training(runs).weights() * np.float32([[1e7], [1]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fused, "least_pack", lambda group: 2)
        among = Training(runs, threads=1, weights=weights).run()
        alone = [Training([run], weights=weights[[number]]).run() for number, run in enumerate(runs)]
    assert among.weights.tobytes() == b"".join(each.weights.tobytes() for each in alone)


@pytest.mark.parametrize(
    ("values", "packs"),
    [
        ({}, True),
        ({"width": 512}, False),
        ({"batch_size": 17}, False),
        ({"batch_norm": True}, False),
        ({"lane_loss": "weights"}, False),
        ({"lane_loss": "fade"}, False),
        ({"model": "ReLU-Sine(R)"}, False),
    ],
    ids=str,
)
def test_which_runs_go_into_packs(values, packs):
    group = fused.Group.of(Settings(**{"width": 8} | values).runs(8))
    assert (fused.least_pack(group) <= fused.PACK) == packs
