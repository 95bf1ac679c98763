import numpy as np
import pytest
from scipy import stats

import lanes
from lanes.reproduce import real_data


def test_the_pairs_are_of_like_size_and_carry_the_thesis_s_gap():
    small, single, first, *larger = real_data.pairs("mnist")
    assert (small.quad.width, small.relu.width) == (32, 31)  # 25,866 and 25,771 parameters
    assert small.quad.double_softmax and not single.relu.double_softmax
    assert (first.quad.width, first.relu.width) == (760, 512)
    assert first.published == pytest.approx(98.133013 - 98.158053)
    assert [pair.quad.width for pair in larger] == [1600, 3600]


def test_the_verdict_is_that_of_a_paired_permutation_test(digits_for_mnist, cli, tmp_path):
    asked = ("reproduce", "--parts", "real-data", "--data", "mnist", "--store", tmp_path / "s", "--json")
    part = cli(*asked, "--seeds", 7, "--out", tmp_path / "r.html").json["parts"]["real-data"]
    row = part["table"][0]
    quad, relu = (
        100 * lanes.train("mnist", model, width=width, seeds=7, double_softmax=True).runs["accuracy"].values
        for model, width in ((real_data.QUAD, 32), (real_data.RELU, 31))
    )
    test = stats.ttest_rel(quad, relu)
    assert (row["low"], row["high"]) == pytest.approx(tuple(test.confidence_interval()))
    exact = stats.permutation_test([np.log(quad / relu)], np.mean, permutation_type="samples").pvalue
    assert exact * 0.999 <= row["p_value"] <= 2.001 * exact  # corrected for two rows
    expected = "undecided" if row["p_value"] > 0.05 else "supported" if test.statistic > 0 else "contradicted"
    assert row["verdict"] == expected
    assert "mnist at 760 against 512" in part["not_run"]

    planned = cli(*asked, "--seeds", 8, "--dry-run").json
    assert [(each["runs"], each["stored"]) for each in planned["rows"]] == [(8, 7)] * 4
    assert planned["seconds"] > 0 == cli(*asked, "--seeds", 7, "--dry-run").json["seconds"]
    few = cli(*asked, "--seeds", 2, "--out", tmp_path / "r.html").json["parts"]["real-data"]["table"]
    assert {(each["verdict"], each["low"], each["seeds_needed"] >= 7) for each in few} == {
        ("undecided", None, True)
    }


@pytest.mark.parametrize("spread", [0.05, 0.1, 0.3])
def test_the_seeds_needed_find_the_gap_four_times_in_five(spread):
    def power(seeds):
        draws = np.random.default_rng(0).normal(real_data.GAP, spread, (20_000, seeds))
        return np.mean(stats.ttest_1samp(draws, 0, axis=1).pvalue < 0.05)

    needed = real_data.seeds_needed(spread, 1)
    assert power(needed) > 0.79 and power(needed - 1) < 0.81


def test_a_dry_run_trains_downloads_and_writes_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANES_DATA_DIR", str(tmp_path / "data"))
    parts = ("appendix", "takeaways", "lane-loss", "fade", "theory", "real-data")
    outcome = cli("reproduce", "--parts", *parts, "--width", 4, "--store", tmp_path / "s", "--dry-run")
    assert outcome.status == 0 and "The store has 0 of" in outcome.out
    assert all(word in outcome.out for word in ("fashion-mnist", "lane_loss=fade", "addition", "download_mb"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
