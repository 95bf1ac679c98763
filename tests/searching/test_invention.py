import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lanes
from lanes.data.dataset import Split
from lanes.models.activations import parse_definition
from lanes.searching.expressions import Expression, is_among, mutated, simplified, tidied
from lanes.searching.folds import Folds
from lanes.utils.watching import watched_by

QUIET = {"store": False, "threads": 1, "progress": False}


def expression(text):
    return Expression.parse(f"f = {text}")


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("relu(z)", "(z + abs(z))/2", True),
        ("sigmoid(z)", "3*tanh(z/2) - 1", True),
        ("relu(z)", "min(z, 0)", True),
        ("sin(z)", "sin(2*z)", False),
        ("sin(z)", "sin(a*z), a = 1", False),
    ],
)
def test_functions_are_told_apart_by_their_values(one, other, same):
    assert is_among(expression(one).shape(), [expression("z^3").shape(), expression(other).shape()]) == same


@pytest.mark.parametrize("text", ["z - z", "exp(exp(z))", "relu(z - 3)", "sign(z)", "log(z)"])
def test_dead_ends_have_no_shape(text):
    assert expression(text).shape() is None


@pytest.mark.parametrize(
    ("cluttered", "plain"),
    [
        ("min(z, relu(2*z))^2 + z", "z^2 + z"),
        ("z*(sigmoid(1) + (z + b + b)), b = 1", "z*(z + a), a = 2.7"),
        ("z*(z*b) + (z + z), b = 0.5", "a*z^2 + 2*z, a = 0.5"),
        ("z*(2*z + z + -sin(z))", "z*(3*z - sin(z))"),
        ("exp(0 - abs(z) - z^2)", "exp(-abs(z) - z^2)"),
        ("z*(-z/4 + 1.3 - 2*z)", "z*(1.3 - 2.25*z)"),
        ("((sin(z) + 2)^2)^2", "(sin(z) + 2)^4"),
        ("abs(relu(z))*3 + 1", "relu(z)"),
    ],
)
def test_a_winner_is_written_as_a_person_would(cluttered, plain):
    assert simplified(tidied(expression(cluttered))).definition("f") == f"f = {plain}"


@given(st.integers(0, 999))
def test_any_descendant_is_defined_by_its_text_and_simplifies_to_the_same_function(seed):
    draw, child = random.Random(seed), expression("z + sin(a*z)^2/a, a = 1")
    for _ in range(6):
        if (new := mutated(child, expression("z*sigmoid(z)"), draw)).shape() is not None and new.size < 13:
            child = new
    shorter = Expression.parse(simplified(child).definition("f"))
    assert (
        abs(shorter.shape()[0] @ child.shape()[0]) > 0.99
        or abs(shorter.shape()[0] @ child.shape()[0, ::-1]) > 0.99
    )
    assert shorter.size <= child.size


def test_the_rows_of_the_check_choose_nothing_and_extrapolation_holds_out_the_outer_ones():
    x = np.random.default_rng(0).uniform(size=(200, 2))
    data = lanes.make_data(x, x.prod(1), ood_column="x2", ood_side="low")
    for extrapolate in False, True:
        choosing, checking = (
            [folds.fold(number, 200) for number in range(folds.count)]
            for folds in Folds(data, 0, extrapolate).reserving()
        )
        seen = {row for fold in choosing for split in (fold.train, fold.validation) for row in split.y}
        checked = np.concatenate([fold.validation.y for fold in checking])
        assert len(set(checked)) == len(checked) > 30 and seen.isdisjoint(checked)
    assert all(fold.validation.x[:, 1].max() < fold.train.x[:, 1].min() for fold in choosing + checking)


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    """A search's data, options and result. With its store, the same search again trains nothing."""
    data = lanes.load_data("multiplication", samples=600)
    options = QUIET | {
        "store": tmp_path_factory.mktemp("runs"),
        "seconds": 7,
        "invent": True,
        "activations": [],
    }
    return data, options, lanes.search(data, **options)


def test_a_product_gets_an_activation_that_can_be_pasted(product):
    data, _, found = product
    assert found.invented == found.inventions[0] and found.invented in found.summary
    assert "Invented" in found.winner and parse_definition(found.invented).name == "Invented"
    lanes.train(data, "Invented(B)", define=found.invented, seeds=1, epochs=1)


def test_it_resumes_whatever_the_test_rows_and_its_progress_only_rises(product):
    (data, options, found), heard = product, []
    spoilt = replace(data, test=Split(data.test.x, -data.test.y), ood=Split(-data.ood.x, data.ood.y))
    with watched_by(listener=heard.append):
        again = lanes.search(spoilt, **options | {"threads": 2})
    assert (again.runs_trained, again.summary) == (0, found.summary)
    fractions = np.array([report.fraction for report in heard])
    assert np.diff(fractions).min() > -1e-9 and fractions[0] == 0 and 0.9 < fractions[-1] <= 1
    assert heard[-1].text == "Training the model on all rows"


def test_it_can_be_stopped_while_it_invents(product):
    (data, options, _), texts = product, [""]
    with watched_by(listener=lambda report: texts.append(report.text), stop=lambda: "Tuning" in texts[-1]):
        found = lanes.search(data, **options)
    assert (found.finished, found.invented, found.winner) == (False, None, None) and found.inventions


def test_noise_gets_no_invention(cli, tmp_path):
    noise = np.random.default_rng(0).normal(size=(80, 3))
    np.savetxt(tmp_path / "t.csv", noise, delimiter=",", header="a,b,y", comments="")
    found = cli("search", tmp_path / "t.csv", "--invent", "--seconds", 1, "--json").json
    assert found["invented"] is None and found["summary"].startswith("Nothing better was found")
    refused = cli("search", tmp_path / "t.csv", "--invent", "--extrapolate")
    assert refused.status == 2 and "needs an OOD split" in refused.err
