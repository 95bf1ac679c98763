import numpy as np
import pandas as pd
import pytest
import sympy

import lanes


def test_a_table_gives_a_formula_in_its_own_names_and_units(cli, tmp_path):
    mass, speed, age = np.random.default_rng(0).uniform(100, 900, (3, 80))
    frame = pd.DataFrame({"mass (kg)": mass, "E": mass * speed**2 / 2, "v": speed, "age": age})
    frame.to_csv(tmp_path / "runs.csv", index=False)
    saved = tmp_path / "found.safetensors"
    found = cli(
        "discover",
        "--data",
        tmp_path / "runs.csv",
        "--target",
        "E",
        "--seconds",
        3600,
        "--save",
        saved,
        "--json",
    ).json
    assert sympy.sympify(found["formula"]) == 0.5 * sympy.Symbol("mass (kg)") * sympy.Symbol("v") ** 2
    assert (found["exact"], found["verdict"]) == (True, "exact")
    assert found["validation_loss"] < 1e-20 * frame["E"].var()
    assert found["size"] in [row["size"] for row in found["trade_off"]]
    model = lanes.load_model(saved)
    assert model.network.parameters == found["parameters"]
    assert model.predict([[4000, 3000, 1]]) == pytest.approx(4000 * 3000**2 / 2, rel=1e-12)


def test_a_typed_formula_as_readable_text(cli):
    out = cli("discover", "--formula", "abs(t - 1) + sin(2*x)", "--range", -3, 3, "--seconds", 3600).out
    assert out.startswith("y = sin(2*x) + Abs(t - 1)\nExact")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "No data"),
        (("--data", "spiral"), "numeric target"),
        (("--data", "sine", "--seconds", "nan"), "seconds is nan"),
    ],
)
def test_bad_input_exits_2(cli, arguments, message):
    result = cli("discover", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_a_column_of_errors_weighs_the_rows_and_is_no_input(cli, tmp_path):
    x, sigma = np.arange(1.0, 7), np.array([0.01, 0.01, 9, 0.01, 0.01, 0.01])
    y = 2.37 * x + sigma * [0.5, -1, 1, 0.8, -0.3, 0.2]
    pd.DataFrame({"x": x, "error": sigma, "y": y}).to_csv(path := tmp_path / "runs.csv", index=False)
    found = cli(
        "discover", "--data", path, "--inputs", "x", "--sigma", "error", "--seconds", 0.5, "--json"
    ).json
    assert (found["inputs"], found["noise"]) == (["x"], "given")
    (constant,), least = found["constants"], np.sum((x / sigma) ** 2) ** -0.5
    assert constant["value"] == pytest.approx(2.37, rel=1e-3)
    assert least < constant["error"] < 4 * least  # it allows for an offset
    assert found["rmse"] == pytest.approx(9 / 6**0.5, rel=1e-3)


def test_a_form_gives_named_constants(cli):
    arguments = "discover", "--formula", "7*x/(2 + x)", "--range", 1, 9, "--samples", 30, "--noise", 0.05
    found = cli(*arguments, "--form", "a*x/(b + x)", "--seconds", 0.2, "--json").json
    assert [constant["name"] for constant in found["constants"]] == ["a", "b"]
    for constant, truth in zip(found["constants"], (7, 2), strict=True):
        assert abs(constant["value"] - truth) < 3 * constant["error"] < 0.5
    assert "The search finds" in found["summary"]
    assert "Rivals that fit about as well" in cli(*arguments, "--seconds", 0.3).out
