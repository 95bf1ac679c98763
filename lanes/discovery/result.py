"""What discovery returns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import sympy
import xarray as xr

from lanes.discovery.printing import as_latex, as_mathml, as_text
from lanes.models.module import LaneNet

Verdict = Literal["exact", "approximation", "nothing found"]


class Progress(NamedTuple):
    """The share of the budget spent, the fits made, and the lowest loss as a share of the variance."""

    fraction: float
    networks: int
    unexplained: float

    def __str__(self) -> str:
        return f"{self.networks:,} networks fitted; the best leaves {self.unexplained:.2g} of the variance"


@dataclass(frozen=True, eq=False, repr=False)
class Discovery:
    """`model` is the network, in float64, and `expression` its formula in SymPy.

    `validation_loss` is in the target's units, and `unexplained` is its share of the target's variance.
    `trade_off` holds the best network of each size. `finished` is false if time ran out or it was cancelled.
    `doubt` says why a formula that fits to rounding error is not called exact.
    """

    verdict: Verdict
    model: LaneNet
    expression: sympy.Expr
    size: int
    validation_loss: float
    unexplained: float
    trade_off: xr.Dataset
    seconds: float
    finished: bool
    doubt: str | None = None

    @property
    def exact(self) -> bool:
        """Whether it gives every digit of the samples, is short for them, and holds on the outermost."""
        return self.verdict == "exact"

    @property
    def parameters(self) -> int:
        return self.model.network.parameters

    @property
    def formula(self) -> str:
        """The expression in SymPy's syntax, at full precision."""
        return as_text(self.expression)

    @property
    def latex(self) -> str:
        """The expression in LaTeX, with constants rounded to six digits."""
        return as_latex(self.expression)

    @property
    def mathml(self) -> str:
        """`target = expression` for a web page, rounded likewise."""
        return as_mathml(self.expression, self.model.schema.target)

    @property
    def summary(self) -> str:
        """The verdict in a sentence or two."""
        if self.exact:
            return "Exact: it fits the held-back samples to rounding error."
        more = "" if self.finished else " The search was cut short; more time may find more."
        if self.verdict == "nothing found":
            return f"Nothing found: no network clearly beats a constant on the held-back samples.{more}"
        if self.doubt:
            return (
                f"Approximation: it fits to about the samples' rounding error, but {self.doubt}. "
                f"Do not trust it beyond the training range without further evidence.{more}"
            )
        return (
            f"Approximation: its error on the held-back samples is {self.unexplained**0.5 * 100:.3g} % of "
            f"the target's spread. Unless that is noise, do not trust it beyond the training range.{more}"
        )

    def __repr__(self) -> str:
        return f"{self.model.schema.target} = {self.formula}\n{self.summary}"
