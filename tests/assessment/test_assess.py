import hashlib
import re
from dataclasses import replace

import numpy as np
import pytest

import lanes
from lanes.assessment import contest, residual, suite
from lanes.assessment.api import find_entrants
from lanes.training.residual import train_residual
from tests.explorer.conftest import downloads, open_page  # noqa: F401
from tests.explorer.visiting import run_until, texts

SWISH = "Swish = z*sigmoid(b*z), b = 1"


def test_the_suite_changes_only_with_its_version():
    described = [
        (
            each.name,
            each.metric,
            {k: v for k, v in each.settings.to_dict().items() if v != getattr(lanes.Settings, k)},
        )
        for each in suite.SUITE
    ]
    picture = (255 * lanes.load_data("picture").train.y).round().astype(int).tolist()
    digest = hashlib.sha256(repr((described, suite.LADDER, suite.FIRST_RATES, picture)).encode()).hexdigest()
    assert (suite.SUITE_VERSION, digest[:12]) == (1, "c1ed0f4538a8")


def test_a_copy_cannot_be_told_apart_a_line_is_worse_and_the_rivals_runs_are_reused(
    short_suite, cli, tmp_path
):
    copy = lanes.assess("Copy = max(z, 0)", "ReLU", seeds=8, store=tmp_path / "store", progress=False)
    assert copy.verdicts == {"ReLU": "cannot tell"}

    out = tmp_path / "report.html"
    flags = "--against", "ReLU", "--seeds", 8, "--store", tmp_path / "store", "--out", out, "--json"
    line = cli("assess", "Identity", *flags).json
    assert line["verdicts"] == {"ReLU": "worse"}
    assert line["runs_cached"] == (copy.runs["status"].sel(activation="ReLU") != "missing").sum()
    page = re.sub(r"<script.*?</script>", "", out.read_text(encoding="utf-8"), flags=re.S)
    assert "Identity is worse than ReLU" in page and "small networks" in page and r"\begin{tabular}" in page
    assert "Identity has the critical weight variance 1." in page and "http" not in page

    run = copy.runs.sel(task="extrapolation", activation="ReLU", seed=3)
    alone = lanes.Training([replace(short_suite[1].settings, seed=3, lr=run["best_lr"].item())]).run()
    assert run["best_loss"].item() == pytest.approx(alone.runs["ood_loss"].item())


def test_rates_go_on_until_each_seeds_best_is_inside(short_suite, monkeypatch):
    monkeypatch.setattr(contest, "FIRST_RATES", (1e-4,))
    runs = contest.run_contest(short_suite[0], find_entrants("Tanh", "ReLU"), 3, [False] * 2, {})
    for losses in runs["validation_loss"].values.transpose(0, 2, 1).reshape(6, -1):
        tried = losses[~np.isnan(losses)]
        assert tried.argmin() == len(tried) - 2 > 2


def test_a_run_diverged_if_it_ended_worse_than_it_began(short_suite, monkeypatch):
    monkeypatch.setattr(contest, "FIRST_RATES", (1e-2, 30.0))
    runs = contest.run_contest(short_suite[0], find_entrants("Exp", "ReLU"), 2, [False] * 2, {})
    assert runs["diverged"].sel(activation="Exp", lr=30).all() and not runs["diverged"].sel(lr=1e-2).any()


def test_learnt_parameters_count_towards_the_size():
    for problem in suite.SUITE:
        wanted, settings = (
            problem.settings.network().parameters,
            contest.entrant_settings(problem, find_entrants(SWISH)[0]),
        )
        sizes = [replace(settings, width=settings.width + step).network().parameters for step in (-1, 0, 1)]
        assert np.abs(np.subtract(sizes, wanted)).argmin() == 1


def test_a_users_table_gets_verdicts_of_its_own_on_a_split_for_each_seed(short_suite):
    x = np.random.default_rng(0).normal(size=(60, 2))
    table = lanes.make_data(x, x.prod(1), name="<b>mine</b> & 50%")
    table = replace(table, protocol=replace(table.protocol, epochs=3))
    found = lanes.assess("Tanh", ["ReLU", "Tanh"], data=table, seeds=2, store=False, progress=False)
    assert found.runs["resplit"].values.tolist() == [False, False, True]
    assert "own random split of <b>mine</b>" in found.method and r"{\&} 50{\%}" in found.latex
    assert "2 seeds are too few" in found.summary


def test_the_report_adds_residual_networks_at_a_rate_inside_their_grid(short_suite, monkeypatch, tmp_path):
    tried = []

    def briefly(*given, lr, seeds):
        tried.extend(lr)
        return train_residual("xor", *given[1:], lr=lr, seeds=1, epochs=1)

    monkeypatch.setattr(residual, "train_residual", briefly)
    out = tmp_path / "report.html"
    found = lanes.assess("Tanh", "ReLU", seeds=2, residual=True, out=out, store=False, progress=False)
    assert min(tried) < found.residual["lr"].min() and found.residual["lr"].max() < max(tried)
    assert out.read_text(encoding="utf-8").count(">gated</td>") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Rellu"], "ReLU"),
        (["z*sigmoid(z)"], "Mine = z*sigmoid(z)"),
        (["ReLU", "--against", "relu"], "no rival"),
        (["A = z^2", "--against", "A = z^3"], "two definitions"),
        (["Power", "--residual"], "Power"),
        (["ReLU", "--seeds", "1"], "seeds"),
        (["ReLU", "--data", "nothing"], "nothing"),
        (["ReLU", "--out", "report.pdf"], ".html"),
    ],
)
def test_bad_input_is_refused_before_any_training(cli, tmp_path, arguments, message):
    refused = cli("assess", *arguments, "--store", tmp_path / "store")
    assert refused.status == 2 and message in refused.err and not (tmp_path / "store").exists()


def test_the_page_assesses_a_typed_activation_and_stores_only_the_rivals(
    short_suite, open_page, downloads, monkeypatch, tmp_path  # noqa: F811
):  # fmt: skip
    monkeypatch.setenv("LANES_STORE", str(tmp_path))
    page = open_page("tab=gallery&assess.against=Identity")
    page.dialog.open("", lambda name: None)
    page.dialog.receive(["assess", "Copy = max(z, 0)", 1])
    tab = run_until(page).tabs["assess"]
    assert page.state.tab == "assess" and texts(tab.tables["Over the suite"])[0]["Verdict"] == "better"
    assert set(lanes.Store(tmp_path).runs()["model"].values) == {"Identity(B)"}
    tab.download()
    run_until(page)
    assert b"Copy is better than Identity" in downloads[0]

    page.dialog.open("", lambda name: None)
    page.dialog.receive(["use", "Copy = z^2", 2])
    assert run_until(page) and tab.result is None  # the verdict was on another formula
