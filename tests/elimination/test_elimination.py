from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lanes
from lanes import Lane, LaneNet, LanesError, Network, Settings
from lanes.data.dataset import Split
from lanes.elimination.cuts import MOST_CANDIDATES, Refitter, delete_lanes
from lanes.plots.catalogue import make_plot

DQL = "Tanh-Identity-ReLU-Sine(DQL)"
QUICK = {"epochs": 4, "polish": 1, "threads": 1}


@pytest.fixture(scope="module")
def trained():
    return lanes.train("sin-plus-cos", DQL, width=8, seeds=2, samples=300, epochs=5, threads=1)


@st.composite
def cuts(draw):
    units = st.tuples(st.sampled_from(["ReLU", "Sine", "Tanh", "LogExp"]), st.integers(1, 3))
    layer, modules, kept = st.lists(units, min_size=1, max_size=2).map(tuple), [], []
    for _ in range(draw(st.integers(1, 3))):
        depth, count, first = draw(st.integers(1, 2)), draw(st.integers(1, 3)), sum(map(len, modules))
        modules.append([Lane(tuple(draw(layer) for _ in range(depth))) for _ in range(count)])
        kept += draw(st.sets(st.integers(first, first + count - 1), min_size=1))
    network = Network(modules, 3, draw(st.integers(1, 2)), batch_norm=draw(st.booleans()))
    weights = LaneNet(network, seed=0).vector()
    weights += np.random.default_rng(0).uniform(-0.2, 0.2, len(weights))  # batch norm's differ by unit too
    return LaneNet(network, weights=weights), kept


@given(cuts())
def test_deleting_lanes_computes_what_switching_them_off_does(cut):
    model, kept = cut
    x = torch.randn(20, 3, generator=torch.Generator().manual_seed(0))
    smaller, off = delete_lanes(model, kept), set(range(len(model.network.lanes))) - set(kept)
    assert smaller.network.lanes == tuple(model.network.lanes[lane] for lane in sorted(kept))
    torch.testing.assert_close(smaller(x), model(x, off))


def test_the_refitted_output_is_the_least_squares_fit():
    model = Settings(model="Tanh-Sine(D)", width=6, depth=1).build_model()
    x, y = samples = lanes.load_data("sine", samples=500).train
    cut = Refitter(model, samples)((1,))
    features = np.c_[model.trace(torch.tensor(x)).activations[-1].detach()[:, 3:], np.ones(len(y))]
    np.testing.assert_allclose(cut.predict(x), features @ np.linalg.lstsq(features, y)[0], atol=1e-3)


@pytest.mark.parametrize("batch_norm", [False, True])
def test_a_refit_replaces_lanes_that_repeat_the_kept_one(batch_norm):
    """Identity lanes of two inputs all span the same plane, so nothing is lost."""
    network = Network.parse("[Identity:3 | Identity:3] [Tanh:4] [Identity:6 | Identity:6]", 2, 3, batch_norm)
    model = LaneNet(network, replace(lanes.load_data("xor").schema, classes=("a", "b", "c")), seed=1).eval()
    x = np.random.default_rng(0).normal(size=(400, 2))
    cut = Refitter(model, Split(x, np.zeros(400, int)))((0, 2, 4))
    assert np.abs(delete_lanes(model, (0, 2, 4)).predict(x) - model.predict(x)).max() > 0.02
    np.testing.assert_allclose(cut.predict(x), model.predict(x), atol=1e-3)
    # Batch norm's statistics are those of the samples, so training starts from the same function.
    inputs = torch.tensor(x)
    torch.testing.assert_close(cut.eval()(inputs), cut.train()(inputs), atol=1e-4, rtol=1e-4)


def test_it_finds_the_lane_that_suits_the_target_and_beats_the_original():
    trained = lanes.train("sine", "ReLU-Sine(D)", width=8, seeds=2, lr=0.01, samples=2000, epochs=40)
    result = lanes.eliminate(trained, threads=1)
    loss = result.runs["test_loss"]
    assert result.kept == (("Sine",), ("Sine",))
    assert (loss.sel(stage="fine-tuned") < loss.sel(stage="trained")).all()
    assert (loss.sel(stage="refitted") < loss.sel(stage="deleted")).all()


def test_every_figure_belongs_to_its_model_and_the_original_is_left_alone(trained):
    model, data = trained.model(0).train(), trained.settings[0].load_data()
    before, result = model.vector(), lanes.eliminate(model, data, **QUICK)
    np.testing.assert_array_equal(model.vector(), before)
    assert model.training
    assert result.runs["stage"].values.tolist() == ["trained", "deleted", "refitted", "fine-tuned", "control"]
    assert result.runs["parameters"].values.tolist() == [[153, 27, 27, 27, 153]]
    assert result.runs.sizes["candidate"] == 16
    for stage, each in result.models[0].items():
        figures = result.runs.sel(stage=stage, run=0)
        assert figures["parameters"] == sum(parameter.numel() for parameter in each.parameters())
        for split in ("validation", "test", "ood"):
            x, y = data.splits[split]
            assert figures[f"{split}_loss"].item() == pytest.approx(np.mean((each.predict(x) - y) ** 2))
    validation = result.runs["validation_loss"].sel(run=0)
    assert validation.sel(stage="control") < validation.sel(stage="trained")
    assert validation.sel(stage="fine-tuned") <= validation.sel(stage="refitted")


def test_test_and_ood_samples_have_no_say(trained):
    data = trained.settings[0].load_data()
    spoilt = replace(data, test=Split(data.test.x, -data.test.y), ood=Split(data.ood.x, -data.ood.y))
    first, second = (lanes.eliminate(trained.model(), each, **QUICK) for each in (data, spoilt))
    np.testing.assert_array_equal(first.model().vector(), second.model().vector())


def test_a_result_is_cut_at_its_better_learning_rate():
    trained = lanes.train("sine", width=4, seeds=2, lr=[1e-9, 1e-2], samples=200, epochs=3)
    runs = lanes.eliminate(trained, **QUICK).runs
    assert (runs["seed"].values.tolist(), runs["lr"].values.tolist()) == ([0, 1], [1e-2, 1e-2])
    np.testing.assert_allclose(
        runs["test_loss"].sel(stage="trained"), trained.runs["test_loss"][2:], rtol=1e-4
    )


@pytest.mark.parametrize(
    ("choice", "kept", "tried"),
    [
        ({"keep": ["1:sine", "2:ReLU"]}, ["1:Sine", "2:ReLU"], 1),
        ({"keep": [0, 3, 7]}, ["1:Tanh", "1:Sine", "2:Sine"], 1),
        ({"keep": "2:Tanh"}, ["2:Tanh"], 4),
        ({"remove": [0, 1, 2]}, ["1:Sine", "2:Tanh", "2:Identity", "2:ReLU", "2:Sine"], 1),
    ],
)
def test_named_lanes(trained, choice, kept, tried):
    result = lanes.eliminate(trained, **choice, **QUICK, control=False)
    assert all(list(lanes[tried > 1 :]) == kept for lanes in result.kept)
    assert result.runs.sizes["candidate"] == tried
    assert "control" not in result.runs["stage"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"remove": [4, 5, 6, 7]}, "module 2 empty.*last lane"),
        ({"keep": range(8)}, "keeps every lane"),
        ({"remove": []}, "keeps every lane"),
        ({"keep": "Cosine"}, "Unknown lane 'Cosine'"),
        ({"keep": 0, "remove": 1}, "Both keep and remove"),
        ({"epochs": 0}, "epochs is 0"),
        ({"polish": -1}, "polish is -1"),
        ({"data": "xor"}, "needs 2 and 2"),
    ],
)
def test_refusals(trained, options, message):
    with pytest.raises(LanesError, match=message):
        lanes.eliminate(trained, **options)


def test_a_model_needs_data_and_several_lanes(trained):
    with pytest.raises(LanesError, match="needs samples"):
        lanes.eliminate(trained.model())
    with pytest.raises(LanesError, match=r"single lane.*D, T, Q"):
        lanes.eliminate(Settings(model="ReLU-Sine(E)").build_model(), "sine")


def test_many_modules_are_searched_with_a_beam():
    settings = Settings(model="[Tanh:2 | ReLU:2 | Sine:2]" * 4, samples=100)
    result = lanes.eliminate(settings.build_model(), settings.load_data(), **QUICK)
    assert result.runs.sizes["candidate"] == MOST_CANDIDATES
    assert [len(module) for module in result.model().network.modules] == [1] * 4


@pytest.mark.parametrize("batch_norm", [False, True])
def test_classifiers(batch_norm):
    options = {"samples": 400, "epochs": 8, "lr": 0.01, "batch_size": 32, "batch_norm": batch_norm}
    trained = lanes.train("circle", "ReLU-Tanh(MM)", width=16, seeds=1, **options)
    result = lanes.eliminate(trained, epochs=20, threads=1)
    x, y = trained.settings[0].load_data().test
    accuracy = np.mean(result.model().predict(x).argmax(1) == y)
    assert result.runs["accuracy"].sel(stage="fine-tuned").item() == accuracy > 0.9
    assert "% right" in make_plot(result.runs).bars.data["text"][0]


def test_a_model_keeps_its_own_scaling_and_units(tmp_path):
    x = np.random.default_rng(0).uniform(1e6, 1e6 + 500, (400, 2))
    y = 3e4 * np.sin((x[:, 0] - 1e6) / 100) + 1e7
    model = lanes.train(lanes.make_data(x, y), width=8, seeds=1, lr=0.01, epochs=30).model()
    other = lanes.make_data(x[100:], y[100:])
    assert other.schema != model.schema
    lanes.save_model(lanes.eliminate(model, other, threads=1).model(), tmp_path / "cut.safetensors")
    cut = lanes.load_model(tmp_path / "cut.safetensors")
    assert cut.schema == model.schema
    assert np.mean((cut.predict(x) - y) ** 2) < 1e-3 * y.var()


def test_a_model_that_overflows_gives_figures_and_no_error(trained):
    model = trained.settings[0].build_model(trained.weights[0] * 1e30)
    result = lanes.eliminate(model, trained.settings[0].load_data(), **QUICK)
    assert np.isfinite(result.model().vector()).all()
    assert len(make_plot(result.runs).bars.data["end"]) == 5


def test_progress_only_rises_and_can_cancel(trained):
    fractions = []
    lanes.eliminate(trained, **QUICK, progress=lambda fraction, text: fractions.append(fraction))
    assert np.diff(fractions).min() > -1e-9
    assert (fractions[0], fractions[-1]) == (0, 1)

    def cancel(fraction, text):
        if fraction > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lanes.eliminate(trained, **QUICK, progress=cancel)


def test_the_plot_shows_medians_over_runs(trained):
    runs = lanes.eliminate(trained, keep=[3, 7], **QUICK).runs
    bars = make_plot(runs).bars.data
    np.testing.assert_allclose(bars["end"], runs["test_loss"].median("run"))
    assert bars["name"][3] == "fine-tuned, 27 params"


def rows_of_a_table(count, seed):
    x = np.random.default_rng(seed).random((count, 2))
    return x, 3 * x[:, 0] + x[:, 1]


def test_rows_that_elimination_trains_on_are_never_test_rows_later():
    model = lanes.train(lanes.make_data(*rows_of_a_table(60, 0)), width=4, seeds=1, lr=0.01, epochs=1).model()
    new = lanes.make_data(*rows_of_a_table(100, 1))
    small = lanes.eliminate(model, new, **QUICK).model()
    scored = lanes.prediction_errors(small, lanes.make_data(*rows_of_a_table(100, 1), seed=5)).measured
    assert set(scored.values.ravel()) == set(new.test.y)


def test_a_model_that_has_met_every_row_needs_new_ones():
    x, y = rows_of_a_table(60, 0)
    model = lanes.LaneRegressor("ReLU-Sine(D)", width=4, epochs=1, seeds=1, lr=0.01).fit(x, y).model_
    with pytest.raises(LanesError, match="Add new rows"):
        lanes.eliminate(model, lanes.make_data(x, y), **QUICK)
    more = lanes.make_data(*map(np.concatenate, zip((x, y), rows_of_a_table(60, 1), strict=True)))
    assert lanes.eliminate(model, more, **QUICK).runs.test_loss.notnull().all()
