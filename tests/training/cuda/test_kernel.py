"""The CUDA kernel against the plain loop and the CPU kernel. On a GPU, test_engines.py has many more."""

from dataclasses import replace

import numpy as np
import pytest

import lanes
from lanes import Settings, Training
from lanes.declarations.settings import LANE_LOSSES
from lanes.training.engines.base import Group
from lanes.training.engines.choice import BACKENDS
from lanes.training.engines.cuda import launch_config
from lanes.training.engines.cuda.gpu import current_gpu
from lanes.training.engines.cuda.launch_config import LaunchConfig
from lanes.training.engines.self_test import PLAIN
from tests.elimination.test_fade import assert_bounds_clip_every_step, assert_deletion_changes_nothing
from tests.models.test_true_values import FORMS
from tests.training.test_engines import LABELS, SMALL, TAKES, assert_matches_plain_loop, table

pytestmark = pytest.mark.usefixtures("on_either")

ON_GPU = {"engine": "fused", "device": "cuda"}
TYPED = "Wave = a*sin(b*z) + c*atan(z) + sqrt(1 + z^2), a = 1, b = 2, c = 0.5; Stair = z + floor(z)/9"
LEARNT = {"define": TYPED, "optimiser": "sgd", "lr": 0.003}
TERMS = [form.format("a*z", "b - z") for form in FORMS]
EVERY_FUNCTION = [
    f"F{first // 8} = ({' + '.join(TERMS[first : first + 8])} + b)/8, a = 0.7, b = -1.3"
    for first in range(0, len(TERMS), 8)
]


def matches(epochs=1, **values):
    assert Training([Settings(**SMALL | values)], **ON_GPU).note == ""
    assert_matches_plain_loop("cuda", epochs, **values)


def trained(runs, **options):
    result = Training(runs, **ON_GPU | options).run()
    assert (result.engine, result.note) == ("fused", "")
    return result


@pytest.mark.parametrize("layout", TAKES)
def test_every_layout(layout):
    matches(model=f"{'-'.join(['Power', 'Sine', 'GELU', 'LogExp'][: TAKES[layout]])}({layout})")


@pytest.mark.parametrize("name", [entry.name for entry in PLAIN])
def test_every_activation(name):
    matches(model=name, width=6, optimiser="sgd")


@pytest.mark.parametrize("model", ["Wave-Stair(D)", "Stair-Wave-ReLU(R)", "Wave-Stair(MM)"])
def test_typed_and_learnable_activations(model):
    matches(2, model=model, l2=0.5, **LEARNT)


def test_every_function_that_can_be_typed():
    model = "[" + " | ".join(f"F{number}:3" for number in range(len(EVERY_FUNCTION))) + "]"
    matches(2, model=model, define=EVERY_FUNCTION, optimiser="sgd", lr=0.01)


def test_seeds_of_a_random_layout_keep_their_own_units_and_parameters():
    runs = Settings(**SMALL | LEARNT, model="Stair-Wave-ReLU(R)", epochs=2).runs(5)
    np.testing.assert_allclose(trained(runs).weights, Training(runs, device="cpu").run().weights, atol=1e-5)


@pytest.mark.parametrize("batch_size", [1, 5, 37, 48])
def test_batches_that_fill_a_row_or_not(batch_size):
    matches(2, batch_size=batch_size, width=6)


@pytest.mark.parametrize(
    "rule",
    [
        {"optimiser": "adam", "l1": 0.05, "l2": 0.5},
        {"optimiser": "sgd", "model": "Wave-Stair(D)", "define": TYPED},
        *({"optimiser": "sgd", "lane_loss": criterion, "lane_alpha": 300} for criterion in LANE_LOSSES),
    ],
    ids=["adam", "learnable", *LANE_LOSSES],
)
def test_a_split_batch_trains_as_a_whole_one(rule):
    """The last batch is short, and leaves a micro-batch empty."""
    values = {"samples": 260, "batch_size": 140, "width": 8} | rule
    group = Group.of([Settings(**SMALL | values)])
    config = launch_config.configure(group, current_gpu())
    assert config.micro_batches >= 3 and 0 < group.samples % 140 < 2 * config.variant.samples
    matches(2, **values)


@pytest.mark.parametrize(
    "rule",
    [
        {"optimiser": "adam", "l1": 0.05, "l2": 0.5},
        {"optimiser": "sgd", "l1": 0.02, "l2": 0.3, "momentum": 0.5},
        {"optimiser": "adamw", "weight_decay": 5, "schedule": "cosine"},
    ],
    ids=lambda rule: rule["optimiser"],
)
def test_optimisers_regularisation_and_the_cosine_schedule(rule):
    matches(3, **rule)


def test_a_fade_and_its_bounds():
    assert_bounds_clip_every_step(BACKENDS["fused", "cuda"])
    assert_deletion_changes_nothing(
        trained(Settings(**SMALL | {"width": 4}, epochs=4, lane_loss="fade").runs(1))
    )


def test_the_plateau_schedule_lowers_each_runs_own_rate():
    runs = Settings(**SMALL | {"patience": 3}, epochs=12, schedule="plateau", optimiser="sgd").runs(
        2, [0.02, 0.04]
    )
    ours, constant = trained(runs), trained([replace(run, schedule="constant") for run in runs])
    assert not np.array_equal(ours.runs.train_curve, constant.runs.train_curve, equal_nan=True)
    truth = Training(runs, device="cpu").run()
    np.testing.assert_allclose(ours.runs.validation_curve, truth.runs.validation_curve, rtol=1e-3)


@pytest.mark.parametrize("criterion", LANE_LOSSES)
@pytest.mark.parametrize("batch_size", [16, 37])
def test_lane_loss(criterion, batch_size):
    lane_loss = {"lane_loss": criterion, "lane_alpha": 300, "lane_alpha_growth": 2, "l2": 0.01}
    model = "[ReLU:9 | Sine:3] [Tanh:5 > Tanh:2 | Identity:1 > Erf:3] [Erf:5]"
    matches(2, model=model, optimiser="sgd", batch_size=batch_size, **lane_loss)


@pytest.mark.parametrize("double_softmax", [False, True])
@pytest.mark.parametrize(("data", "samples"), [("spiral", 75), ("digits", None)])
def test_classification(double_softmax, data, samples):
    data = {"data": data, "samples": samples, "range": None, "batch_norm": False, "batch_size": 48}
    matches(double_softmax=double_softmax, optimiser="sgd", lr=0.01, width=8, **data)


@pytest.mark.parametrize(("targets", "weighted"), LABELS)
def test_several_targets_and_row_weights(targets, weighted):
    matches(optimiser="sgd", lr=0.01, width=8, batch_size=20, **table(targets, weighted))


@pytest.mark.parametrize("resident", [1, 0])
def test_state_that_does_not_fit_in_shared_memory_stays_in_global_memory(resident, monkeypatch):
    settings = Settings(**SMALL | {"width": 96}, epochs=2)
    gpu = current_gpu()
    layout = launch_config.configure(Group.of([settings]), gpu).layout
    monkeypatch.setattr(gpu, "block_bytes", layout.shared_bytes(resident))
    assert Training([settings], **ON_GPU)._engine._config.variant.resident == resident
    matches(2, width=96)
    matches(2, width=96, batch_size=20)  # in two micro-batches


def test_sines_of_large_arguments():
    run = Settings("y = x/1e7", "[Sine:5]", samples=75, range=(-1e7, 1e7))
    factors = 2.0 ** -np.array([0, 3, 6, 9, 20])  # exact, so that the arguments are too
    result = Training([run], weights=np.r_[factors, [0] * 5, [1] * 5, 0][None], **ON_GPU).result()
    x, y = run.load_data().scaled["test"]
    assert np.abs(x).max() > 1e6
    assert result.runs.test_loss.item() == pytest.approx(
        ((np.sin(x * factors).sum(1) - y) ** 2).mean(), rel=1e-6
    )


def test_a_run_that_diverges_leaves_its_neighbours_alone():
    settings = Settings(**SMALL, epochs=3, optimiser="sgd")
    mixed, alone = trained(settings.runs(2, [1e30, 1e-3])), trained(settings.runs(2, 1e-3))
    assert mixed.runs.status.values.tolist() == ["diverged", "diverged", "done", "done"]
    np.testing.assert_array_equal(mixed.weights[0], mixed.settings[0].build_model().vector())
    np.testing.assert_array_equal(mixed.weights[2:], alone.weights)


def test_a_weight_that_is_not_finite_counts_as_diverged_even_if_the_loss_is():
    run = Settings(**SMALL, model="[Tanh:2]", epochs=1)
    weights = run.build_model().vector()[None]
    weights[0, 4] = np.inf  # a bias, which Tanh hides
    assert trained([run], weights=weights).runs.status.item() == "diverged"


def test_a_runs_bits_depend_on_neither_its_block_nor_its_launches(monkeypatch):
    """Runs stop at different epochs, in the middle of launches that have trained further."""
    values = SMALL | {"patience": 2, "width": 8, "lane_loss": "contribution", "lane_alpha": 0.01}
    runs = Settings(**values, epochs=19).runs(2, [0.2, 0.003])
    usual = Training(runs, **ON_GPU)
    result, latest = usual.run(), usual.weights(best=False)
    assert len(set(result.runs.epochs.values)) > 2
    assert (result.runs.best_epoch < result.runs.epochs).any()

    monkeypatch.setattr(launch_config, "MOST_EPOCHS", 1)
    monkeypatch.setattr(launch_config, "WORK_PER_BLOCK", 5_000)  # two batches
    monkeypatch.setattr(LaunchConfig, "threads", lambda *_: 2)
    apart = Training(runs[::-1], **ON_GPU)
    np.testing.assert_array_equal(apart.run().weights[::-1], result.weights)
    np.testing.assert_array_equal(apart.weights(best=False)[::-1], latest)
    for name in ("train_curve", "validation_curve", "lane_share", "test_loss", "ood_loss"):
        np.testing.assert_allclose(apart.result().runs[name][::-1], result.runs[name], rtol=1e-12)


def test_watching_changes_nothing():
    runs = Settings(**SMALL, epochs=4).runs(2)
    seen = []
    watched = Training(runs, **ON_GPU).run(lambda t: seen.append(t.result(best=False)))
    np.testing.assert_array_equal(watched.weights, trained(runs).weights)
    for epoch, result in enumerate(seen, 1):
        np.testing.assert_array_equal(result.runs.validation_loss, watched.runs.validation_curve[:, epoch])


def test_a_long_epoch_can_be_cancelled_between_launches(monkeypatch):
    monkeypatch.setattr(launch_config, "WORK_PER_BLOCK", 1)
    calls = []

    def checkpoint():
        calls.append(training.epoch)
        if len(calls) == 3:
            training.cancel()

    training = Training(Settings(**SMALL).runs(1), checkpoint=checkpoint, **ON_GPU)
    start = training.weights()
    result = training.run()
    assert (result.runs.status.item(), training.epoch) == ("cancelled", 0)
    np.testing.assert_array_equal(result.weights, start)


def test_a_sweep_trains_its_configurations_on_the_gpu(tmp_path):
    grid = {"model": ["ReLU(B)", "ReLU-Sine(D)"], "width": [4, 8], "samples": 75, "epochs": 2, "seeds": 2}
    ours = lanes.sweep(**grid, **ON_GPU, store=tmp_path, progress=False)
    truth = lanes.sweep(**grid, device="cpu", store=False, progress=False)
    assert set(ours.device.values.ravel()) == {"cuda"}
    for name in ("test_loss", "validation_curve", "lane_gradient"):
        np.testing.assert_allclose(ours[name], truth[name], rtol=1e-3, atol=1e-7)
    assert lanes.sweep(**grid, **ON_GPU, store=tmp_path, progress=False).runs_trained == 0


def test_weights_can_be_set_although_epochs_were_trained_ahead():
    runs = Settings(**SMALL | {"width": 4}, epochs=4, optimiser="sgd", momentum=0).runs(2)
    ends = []
    for training in (Training(runs, **ON_GPU), Training(runs, device="cpu")):
        training.step()
        training.set_weights(training.weights(best=False) * 3)
        ends.append(training.run().weights.tolist() + training.weights(best=False).tolist())
    np.testing.assert_allclose(*ends, atol=1e-5)
