import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import lanes
from lanes import LanesError
from lanes.data import catalogue
from lanes.data.catalogue import SOURCES, find_source

TURNS = (4 * math.pi, 8 * math.pi)
# Brändle's Tables 5.1 and 5.2 and section 5.3: target, the ends of the two ranges, learning rates.
NINE = {
    "addition": (lambda a, b: a + b, (100, 10_000), (5e-4,)),
    "multiplication": (lambda a, b: a * b, (20, 40), (5e-3, 5e-4)),
    "sine": (lambda a, b: math.sin(a + b), TURNS, (1e-2, 1e-3)),
    "max": (max, (20, 40), (5e-3, 5e-4)),
    "sin-plus-cos": (lambda a, b: math.sin(a) + math.cos(b), TURNS, (1e-3,)),
    "sin-times-sin": (lambda a, b: math.sin(a) * math.sin(b), TURNS, (1e-3,)),
    "max-of-sines": (lambda a, b: max(math.sin(a), math.sin(b)), TURNS, (1e-2, 1e-4)),
    "poly-v1": (lambda a, b: 3 * a * a - 2 * a * b + 4 * b * b, (20, 40), (1e-2, 1e-4)),
    "poly-v2": (lambda a, b: a * a + a * b / 3, (10, 20), (5e-4, 1e-5)),
}
PLANE = ("circle", "xor", "gaussians", "spiral")


@pytest.mark.parametrize("name", NINE)
def test_the_nine_follow_the_paper(name):
    function, (inside, outside), rates = NINE[name]
    data = lanes.load_data(name)
    assert [len(split.y) for split in data.splits.values()] == [7000, 1500, 1500, 10_000]
    assert data.protocol.learning_rates == rates
    for split, end in zip(data.splits.values(), [inside] * 3 + [outside], strict=True):
        assert 0 <= split.x.min() < 0.01 * end and 0.99 * end < split.x.max() <= end
        assert split.y[:50] == pytest.approx([function(*row) for row in split.x[:50]])
    assert np.array_equal(data.scaled["train"].y, data.train.y.astype(np.float32))


@pytest.mark.parametrize("name", NINE)
def test_the_nine_keep_their_samples(name):
    """Stored results rest on them."""
    data, (inside, outside) = lanes.load_data(name), NINE[name][1]
    assert data.train.x[0] / inside == pytest.approx([0.4057766288475393, 0.7220202515379368], rel=1e-14)
    assert data.ood.x[-1] / outside == pytest.approx([0.07887939994711024, 0.22155459186148364], rel=1e-14)


def test_the_digest_keeps_its_value():
    assert lanes.load_data("addition").digest.startswith("61fc59c62676427c5012923b7ac1000d")
    assert lanes.load_data("max", samples=100, noise=0.1, seed=3).digest.startswith(
        "1abc8a2205a87d2c71c016e8"
    )


@pytest.mark.parametrize("name", NINE)
def test_typing_a_sets_formula_gives_its_samples(name):
    data = lanes.load_data(name)
    typed = lanes.load_data(f"y = {SOURCES[name].summary}", range=data.range, ood_range=data.ood_range)
    assert typed.digest == data.digest


def test_noise_is_a_share_of_the_targets_spread_and_moves_no_input():
    clean, noisy = lanes.load_data("poly-v1"), lanes.load_data("poly-v1", noise=0.2)
    assert np.array_equal(clean.train.x, noisy.train.x)
    assert (noisy.train.y - clean.train.y).std() / clean.train.y.std() == pytest.approx(0.2, rel=0.05)


def spiral_arm(x):
    turn = np.arctan2(x[:, 1], x[:, 0]) - 0.7 * np.pi * np.hypot(*x.T)
    return np.cos(turn) < 0


RULES = (lambda x: np.hypot(*x.T) < 3, lambda x: x.prod(1) > 0, lambda x: x.sum(1) > 0, spiral_arm)


@pytest.mark.parametrize(("name", "rule"), list(zip(PLANE, RULES, strict=True)))
def test_plane_problems_are_balanced_and_separable_until_noise_is_added(name, rule):
    data, noisy = lanes.load_data(name), lanes.load_data(name, noise=0.6)
    for x, y in data.splits.values():
        assert y.mean() == 0.5
        assert np.array_equal(rule(x), y)
        assert np.abs(x).max() < data.range[1]
    assert np.array_equal(noisy.train.y, data.train.y)
    assert (noisy.train.x - data.train.x).std() / data.train.x.std() == pytest.approx(0.6, rel=0.05)
    assert np.mean(rule(noisy.train.x) == noisy.train.y) < 0.99


@pytest.mark.parametrize("name", ["sine", "spiral", "digits", "y = x1^2"])
def test_the_seed_decides_the_samples(name):
    first = lanes.load_data(name, samples=100, seed=1)
    assert lanes.load_data(name, samples=100, seed=1) is first
    catalogue._loaded.cache_clear()
    assert lanes.load_data(name, samples=100, seed=1).digest == first.digest
    assert lanes.load_data(name, samples=100, seed=2).digest != first.digest


@pytest.mark.parametrize(("megabytes", "kept"), [(1, 12), (700, 2), (2000, 1)])
def test_the_cache_is_bounded_by_number_and_by_size(megabytes, kept):
    small = lanes.load_data("sine", samples=10)
    split = small.train._replace(x=np.broadcast_to(np.uint8(0), (megabytes, 10**6)))  # takes no memory
    source = SimpleNamespace(name="made up", download_mb=0, load=lambda _: replace(small, train=split))
    loaded = [catalogue._loaded(source, seed) for seed in range(20)]
    assert list(catalogue._loaded.cache.values()) == loaded[-kept:]
    catalogue._loaded.cache_clear()


@pytest.mark.parametrize(("spelling", "name"), [("FashionMNIST", "fashion-mnist"), ("CIFAR-10", "cifar10")])
def test_the_papers_spellings(spelling, name):
    assert find_source(spelling).name == name


def test_a_name_is_never_a_path(tmp_path):
    for file in ("table.csv", "table"):
        (tmp_path / file).write_text("a,b\n" + "".join(f"{i},{i * i}\n" for i in range(20)))
        with pytest.raises(LanesError, match=r"read_data|Unknown data set"):
            lanes.load_data(str(tmp_path / file))


@pytest.mark.parametrize(("name", "option"), [("spiral", {"range": (0, 1)}), ("digits", {"noise": 0.1})])
def test_an_option_that_would_be_ignored_is_refused(name, option):
    with pytest.raises(LanesError, match=f"{next(iter(option))} is .* no such setting"):
        lanes.load_data(name, **option)


@pytest.mark.parametrize(
    "formula",
    ["tan(x)", "tan(x1 + x2)", "1/cos(3*x)", "1/(x - 0.77)", "log(abs(x - 0.37))", "a/(b - c + 0.3)"],
)
def test_the_default_ranges_avoid_poles(formula):
    data = lanes.load_data(f"y = {formula}")
    assert max(np.abs(split.y).max() for split in data.splits.values()) < 30
    assert formula[0] != "l" or data.range[0] > 0.37


@pytest.mark.parametrize("formula", ["exp(x^2)", "1/(x^2 + 0.001)", "floor(x)*sin(40*z)", "sqrt(x + 3)"])
def test_what_is_only_steep_keeps_the_first_range(formula):
    data = lanes.load_data(f"y = {formula}")
    assert (data.range, data.ood_range) == ((-3, 3), (-6, 6))
