"""Both engines against the plain loop: a `LaneNet` under `torch.optim`, with autograd."""

from dataclasses import replace
from functools import cache
from itertools import cycle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lanes import Lane, Network, Settings, Training, make_data
from lanes.declarations.settings import LANE_LOSSES
from lanes.models.activations import BUILT_IN
from lanes.training.oracle import score_plainly, train_plainly

NAMES = [entry.name for entry in BUILT_IN]
TAKES = {"B": 1, "S": 2, "E": 2, "R": 3, "D": 2, "T": 3, "Q": 4, "MM": 2, "DQL": 4}
RATIO = "Ratio = (a*z + b*z^2)/(1 + abs(c*z)), a = 1, b = 0.2, c = 0.5"
# 53 training samples: three full batches and a short one.
SMALL = {"samples": 75, "range": (0.5, 2), "lr": 1e-3, "width": 24, "patience": 0}

both_engines = pytest.mark.parametrize(
    "engine", ["fused", "torch", pytest.param("cuda", marks=pytest.mark.gpu)]
)


def float32_loops(settings, epochs, start, count=6):
    """Train the plain loop in float32, from weights that differ in their last bit.

    One such loop is a single draw of the rounding error. Where the network is ill-conditioned, as LogAbs is
    near zero, that draw varies twentyfold with the order of PyTorch's sums, and so with the processor.
    """
    signs = np.random.default_rng(0).choice([-1, 0, 1], (count, len(start))).astype(np.float32)
    nudged = np.nextafter(start, start + signs * np.abs(start))
    return [train_plainly(settings, epochs, weights=weights) for weights in nudged]


def assert_matches_plain_loop(engine, epochs=1, **values):
    """The truth is the plain loop in float64. An engine may stray from it by a thousandth of the distance
    that the weights moved, plus a few times what the plain loop itself typically loses to float32.

    The engine "cuda" is the fused one on the card.
    """
    settings = Settings(**(SMALL | {"epochs": epochs} | values)).resolved()
    engine, device = ("fused", "cuda") if engine == "cuda" else (engine, "cpu")
    training = Training([settings], engine=engine, device=device)
    assert training.engine == engine or "of shared memory" in training.note
    start = training.weights()[0]
    training.run()
    result = training.result(best=False)
    exact = train_plainly(settings, epochs, dtype=torch.float64)
    rounded = cache(lambda: float32_loops(settings, epochs, np.asarray(start)))

    def close(ours, read, scale):
        truth = read(exact)
        error, allowed = np.linalg.norm(ours - truth), scale(truth)
        if error > allowed:  # most cases need no allowance for rounding, and are spared the further loops
            allowed += 5 * np.median([np.linalg.norm(read(plain) - truth) for plain in rounded()])
        assert error <= allowed

    def relative(truth):
        return 2e-5 * np.linalg.norm(truth)

    run = result.runs.isel(run=0, epoch=slice(1, None))
    units = settings.load_data().schema.target_scale ** 2
    close(
        result.weights[0],
        lambda plain: plain.model.vector(),
        lambda truth: 1e-3 * np.linalg.norm(truth - start),
    )
    close(run.train_curve.values / units, lambda plain: plain.train_loss, relative)
    close(run.validation_curve.values / units, lambda plain: plain.validation_loss, relative)
    close(
        float(run.test_loss) / units, lambda plain: score_plainly(plain.model, settings, "test")[0], relative
    )
    np.testing.assert_allclose(run.accuracy, score_plainly(exact.model, settings, "test")[1])
    if settings.lane_loss:
        close(run.lane_share.values, lambda plain: plain.lane_shares, relative)


@both_engines
@pytest.mark.parametrize(("name", "layout"), list(zip(NAMES * 2, cycle(TAKES))))
def test_every_layout_and_every_activation(engine, layout, name):
    """Each activation comes in two layouts, and each layout with several activations."""
    mixed = [name, "Sine", "ReLU", "Tanh"][: TAKES[layout]]
    assert_matches_plain_loop(engine, model=f"{'-'.join(mixed)}({layout})")


@both_engines
@pytest.mark.parametrize("batch_size", [1, 5, 16, 17, 40, 53, 1000])
def test_any_batch_size(engine, batch_size):
    assert_matches_plain_loop(engine, epochs=2, batch_size=batch_size)


@both_engines
@pytest.mark.parametrize("width", [2, 6, 12, 18, 34, 256])
def test_widths_that_fill_tiles_or_not(engine, width):
    assert_matches_plain_loop(engine, width=width, depth=3)


@both_engines
@pytest.mark.parametrize("optimiser", ["adam", "adamw", "sgd"])
@pytest.mark.parametrize("penalty", [{}, {"l1": 0.05}, {"l2": 0.5}, {"l1": 0.02, "l2": 0.3, "momentum": 0.5}])
def test_optimisers_and_penalties(engine, optimiser, penalty):
    assert_matches_plain_loop(engine, epochs=2, optimiser=optimiser, weight_decay=3, **penalty)


@both_engines
@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_a_cosine_schedule(engine, optimiser):
    assert_matches_plain_loop(engine, epochs=4, optimiser=optimiser, schedule="cosine")


@both_engines
@pytest.mark.parametrize("criterion", LANE_LOSSES)
@pytest.mark.parametrize("batch_size", [16, 37])
@pytest.mark.parametrize(
    "model",
    ["Tanh-Identity-ReLU-Sine(DQL)", "ReLU-Sine(MM)", "[ReLU:19 | Sine:3] [Tanh:9 | Identity:1] [Erf:5]"],
)
def test_lane_loss_gradients(engine, criterion, batch_size, model):
    # SGD shows a gradient's size, which Adam hides, and this α lets Lane-Loss outweigh the error.
    lane_loss = {"lane_loss": criterion, "lane_alpha": 300, "lane_alpha_growth": 2, "l2": 0.01}
    assert_matches_plain_loop(engine, 2, model=model, optimiser="sgd", batch_size=batch_size, **lane_loss)


@both_engines
@pytest.mark.parametrize("double_softmax", [False, True])
@pytest.mark.parametrize(("data", "samples"), [("spiral", 75), ("digits", None)])
@pytest.mark.parametrize("lane_loss", [None, "variance"])
def test_classification(engine, double_softmax, data, samples, lane_loss):
    data = {"data": data, "samples": samples, "range": None, "batch_norm": False, "batch_size": 50}
    training = {"optimiser": "sgd", "lr": 0.01, "lane_loss": lane_loss, "lane_alpha": 1}
    assert_matches_plain_loop(engine, double_softmax=double_softmax, **data, **training)


@both_engines
@pytest.mark.parametrize(
    "values",
    [
        {"model": "Snake-PReLU(D)", "optimiser": "adamw", "weight_decay": 3, "l1": 0.02, "l2": 0.3},
        {"model": "Mish-ELU-Gaussian-Ratio(DQL)", "lane_loss": "contribution", "lane_alpha": 300},
        {"model": "Ratio-Snake-ReLU-Snake(R)", "batch_size": 40, "depth": 3},
        {"model": "Ratio-Tanh(MM)", "lane_loss": "variance", "lane_alpha": 300},
    ],
    ids=lambda values: values["model"],
)
def test_learnable_activations(engine, values):
    assert_matches_plain_loop(engine, 2, **{"optimiser": "sgd", "define": RATIO} | values)


@pytest.mark.parametrize("engine", ["fused", "torch"])
@pytest.mark.parametrize(
    "values",
    [
        *({"batch_size": size} for size in (4, 13, 16, 17, 26, 40, 1000)),  # 4, 13 and 26 leave one over
        {"model": "Tanh-Identity-ReLU-Sine(DQL)", "lane_loss": "variance", "lane_alpha": 30},
        {"model": "Tanh-Identity-ReLU-Sine(DQL)", "lane_loss": "contribution", "lane_alpha": 30, "width": 4},
        {"model": "Snake-PReLU(D)", "l1": 0.02, "l2": 0.3, "width": 6},
        {"data": "digits", "samples": None, "range": None, "batch_size": 100, "double_softmax": True},
    ],
    ids=str,
)
def test_batch_norm(engine, values):
    assert_matches_plain_loop(engine, 2, optimiser="sgd", batch_norm=True, **values)


@pytest.mark.parametrize("engine", ["fused", "torch"])
@pytest.mark.parametrize("batch_norm", [False, True])
def test_runs_that_drew_different_shapes_train_side_by_side(engine, batch_norm):
    values = SMALL | {"width": 3, "epochs": 2, "optimiser": "sgd", "batch_norm": batch_norm}
    runs = Settings(model="Ratio-PReLU-Tanh(R)", define=RATIO, **values).runs(5)
    assert len({run.network().parameters for run in runs}) > 2
    training = Training(runs, engine=engine, device="cpu", threads=1)
    training.run()
    for run, weights in zip(runs, training.weights(best=False), strict=True):
        np.testing.assert_allclose(weights, train_plainly(run, 2).model.vector(), rtol=1e-4, atol=1e-6)


def table(targets, weighted):
    """75 rows with so many targets, or with three classes for 0. Some weights are zero."""
    random = np.random.default_rng(targets)
    x = random.normal(size=(75, 3))
    y = np.sin(x @ random.normal(size=(3, targets))) * 10.0 ** np.arange(targets) if targets else x.argmax(1)
    data = make_data(x, y, task="regression" if targets else "classification")
    weights = {name: random.integers(0, 9, len(y)) * 2.5 for name, (_, y) in data.splits.items()}
    return {"data": replace(data, row_weights=weights) if weighted else data, "samples": None, "range": None}


LABELS = [(2, False), (5, False), (1, True), (3, True), (0, True)]


@both_engines
@pytest.mark.parametrize(("targets", "weighted"), LABELS)
@pytest.mark.parametrize(
    "more", [{}, {"lane_loss": "variance", "lane_alpha": 1}, {"batch_norm": True}], ids=str
)
def test_several_targets_and_row_weights(engine, targets, weighted, more):
    training = {"optimiser": "sgd", "lr": 0.01, "batch_size": 20}
    assert_matches_plain_loop(engine, 2, **table(targets, weighted), **training, **more)


@st.composite
def networks(draw):
    units = st.lists(st.tuples(st.sampled_from(NAMES[:5]), st.integers(1, 11)), min_size=1, max_size=2)
    modules = []
    for depth in draw(st.lists(st.integers(1, 3), min_size=1, max_size=3)):
        lanes = draw(st.lists(st.lists(units, min_size=depth, max_size=depth), min_size=1, max_size=4))
        modules.append([Lane(layers) for layers in lanes])
    return Network(modules)


@both_engines
@given(
    network=networks(),
    inputs=st.integers(1, 9),
    batch_size=st.integers(7, 60),
    lane_loss=st.sampled_from([None, *LANE_LOSSES]),
)
def test_hand_built_networks(engine, network, inputs, batch_size, lane_loss):
    data = "y = " + " - ".join(f"x{i + 1}" for i in range(inputs))
    training = {"optimiser": "sgd", "lr": 2e-3, "lane_loss": lane_loss, "lane_alpha": 30}
    assert_matches_plain_loop(engine, data=data, model=network, batch_size=batch_size, **training)
