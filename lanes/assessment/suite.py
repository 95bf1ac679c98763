"""The tasks on which every activation is assessed.

They were fixed before any activation was tried on them. Results of different suites do not compare, so any
change here needs a new `SUITE_VERSION`.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from lanes.data.dataset import Data
from lanes.training.settings import Settings

SUITE_VERSION = 1
LADDER = tuple(float(f"{lead}e{power}") for power in range(-7, 2) for lead in (1, 3))
"""Every learning rate that may be tried."""
FIRST_RATES = tuple(rate for rate in LADDER if 1e-3 <= rate <= 0.3)
"""Those that are always tried."""
RIVALS = ("ReLU", "GELU", "SiLU", "Tanh", "Sine")


class Problem(NamedTuple):
    """`settings` are ReLU's, whose number of parameters every activation is held to."""

    name: str
    summary: str
    settings: Settings
    metric: str = "test_loss"
    own: bool = False


def _problem(name: str, summary: str, data: str, metric: str = "test_loss", **values: Any) -> Problem:
    usual = Settings(data, "ReLU(B)", width=16, depth=2, init="matched", schedule="cosine", epochs=100)
    values = {"samples": 2000, "batch_size": 16} | values
    return Problem(name, summary, replace(usual, **values), metric)


_SMOOTH = "y = 2/(1 + x1^2 + x2^2) + x1*exp(-x2^2)"
_KINKED = "y = max(abs(x1), abs(x2)) - abs(x1 + x2)/2"
_FRIEDMAN = "y = 2*sin(pi*x1*x2) + 4*(x3 - 0.5)^2 + 2*x4 + x5"  # Friedman (1991), divided by 5

SUITE = (
    _problem("smooth", "a bump and a ridge", _SMOOTH, range=(-2, 2)),
    _problem("kinked", "flat pieces that meet at edges", _KINKED, range=(-2, 2)),
    _problem("periodic", "a product of waves", "y = sin(3*x1)*cos(2*x2)", range=(-3, 3)),
    _problem(
        "extrapolation", "a product, tested on twice the range", "y = x1*x2", "ood_loss",
        range=(-2, 2), ood_range=(-4, 4),
    ),
    _problem("noisy", "five inputs, few rows and noise", _FRIEDMAN, range=(0, 1), samples=1000, noise=0.2),
    _problem("classes", "two spirals that overlap a little", "spiral", noise=0.1),
    _problem("picture", "a grey picture", "picture", samples=None, width=32, epochs=50, batch_size=32),
    _problem("deep", "the smooth target, in ten narrow layers", _SMOOTH, range=(-2, 2), width=8, depth=10),
)  # fmt: skip


def own_problem(data: str | Data) -> Problem:
    """Make a task of a user's data, which is trained by its own protocol."""
    settings = Settings(data, "ReLU(B)", width=32, depth=2, init="matched")
    return Problem(settings.data_name, "your data", settings, own=True)
