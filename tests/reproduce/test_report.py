import re

import pytest
import xarray as xr

import lanes
from lanes.reference import table
from lanes.reproduce import appendix, rows
from lanes.reproduce.page import render, write_section
from lanes.reproduce.rows import Request
from lanes.sweeps.bundled import thesis_results


def test_a_row_is_trained_by_the_protocol_and_set_beside_the_paper(cli, tmp_path):
    chosen = ("--data", "poly-v2", "--model", "identity", "--width", 4, "--seeds", 2)
    outcome = cli(
        "reproduce", *chosen, "--out", tmp_path / "r.html", "--results", tmp_path / "r.nc", "--json"
    )
    (row,) = outcome.json["parts"]["appendix"]["table"]
    runs = lanes.train("poly-v2", "Identity(B)", width=4, depth=4, seeds=2).runs.groupby("lr").mean()
    assert row["mean"] == pytest.approx(runs["test_loss"][runs["validation_loss"].argmin("lr")])
    assert row["paper"] == pytest.approx(66.02226)
    assert row["ratio"] == pytest.approx(1, abs=0.1)  # both are the best linear fit
    assert xr.load_dataset(tmp_path / "r.nc").sizes["row"] == 1
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "100.0% of 1 synthetic rows" in page
    assert not re.search(r"<(script|link|img)[^>]*(src|href)=\"(?!data:)", page)


def test_a_model_with_a_typed_activation_stands_beside_the_best_row(cli, tmp_path):
    chosen = ("--data", "poly-v2", "--model", "Same", "--define", "Same = z", "--width", 4, "--seeds", 2)
    parts = cli("reproduce", *chosen, "--out", tmp_path / "r.html", "--json").json["parts"]
    (row,) = parts["own"]["table"]
    assert list(parts) == ["own"] and (row["model"], row["width"]) == ("Same(B)", 4)
    assert row["mean"] == pytest.approx(66.02226, rel=0.1)  # the thesis's best linear fit
    assert (
        row["paper"] == table("braendle_results").query("dataset == 'poly-v2' and width <= 4").test_loss.min()
    )
    assert "Same = z" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_every_published_row_can_be_run():
    assert len(rows.appendix_rows(Request(64, data=rows.SYNTHETIC))) == 345
    published = rows.appendix_rows(Request(4096, data=rows.SYNTHETIC + rows.REAL))
    settings = rows.appendix_settings(published)
    assert len(settings) == 1011
    for run, count in zip(settings, published["parameters"], strict=True):
        real = run.data in rows.REAL
        assert run.double_softmax == run.resolved().batch_norm == real
        assert real or run.network().parameters == count


def test_real_rows_report_accuracy_and_what_is_odd_about_the_data(tmp_path, digits_for_mnist):
    found = lanes.run_reproduction(tmp_path / "r.html", data="mnist", model="ReLU(B)", width=128, seeds=1)
    (row,) = found["parts"]["appendix"]["table"]
    assert row["paper_accuracy"] == pytest.approx(0.9782, abs=1e-4)
    assert 0 < row["accuracy"] < 1 and row["mean"] > 1.461  # the floor under a double softmax
    assert "Only 8 by 8 pixels." in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--width", 2), "narrowest"),
        (("--data", "mnist", "sine"), "for mnist has 128"),
        (("--model", "ReLU(B)", "Sigmoid-ReLU(S)"), "for Sigmoid-ReLU(S) has 256"),
        (("--model", "ReLU(B)", "--parts", "theory"), "Add that part"),
        (("--data", "spiral"), "Unknown data set of the thesis"),
        (("--model", "GELU(B)"), "Unknown model"),
        (("--model", "Own", "--define", "Own = z +"), "Own"),
        (("--parts", "apendix"), "Did you mean 'appendix'"),
        (("--seeds", 0), "seeds is 0"),
        (("--out", "nowhere/report.html"), "folder that exists"),
    ],
)
def test_bad_input_is_refused(cli, flags, message):
    outcome = cli("reproduce", *flags)
    assert outcome.status == 2
    assert message in outcome.err


def test_text_stays_text_in_the_report():
    row = {"mean": 1.0, "paper": 2.0, "<b>a</b>": "<b>b</b>"}
    section = write_section("own", {"table": [row]}, definitions=["<b>c</b>"])
    page = render("<b>d</b>", "", {"part": section._replace(title="<b>e</b>")})
    assert all(
        f"&lt;b&gt;{letter}&lt;/b&gt;" in page and f"<b>{letter}</b>" not in page for letter in "abcde"
    )


def test_the_shipped_results_are_complete_and_agree_with_the_thesis():
    published = rows.appendix_rows(Request(128, data=rows.SYNTHETIC))
    table = appendix.beside_the_paper(thesis_results(), published)
    agreement = appendix.agreement(table)
    assert (table["width"] <= 96).sum() == (published["width"] <= 96).sum() == 358
    assert (table["runs"] == 10).all()
    assert agreement["within_factor_10"] >= 0.85
    assert 0.5 <= agreement["median_ratio"] <= 2
