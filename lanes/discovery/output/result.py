"""What discovery returns."""

from dataclasses import dataclass
from typing import Literal

import sympy
import xarray as xr

from lanes.discovery.output.printing import as_latex, as_mathml, as_text, with_numbers
from lanes.discovery.output.rivals import Rival
from lanes.discovery.output.uncertainty import Constant
from lanes.models.module import LaneNet


@dataclass(frozen=True, eq=False, repr=False)
class Discovery:
    """The formula that was found or fitted. `model` is its network, and `written` its printed form.

    `validation_loss` is in the target's units squared, and `unexplained` is its share of their variance.
    Unless rows were `held_back` for that, each group of rows was left out in turn. `rmse` is over all rows of
    the search. `noise` says how rows were weighed, and `chi_squared` is per degree of freedom, where errors
    were given. `trade_off` lists the best of each size, `models` has those, and `fits` lays them over the
    data. `rivals` fit about as well, and `parting` has their curves. `finished` is false if the budget ran
    out or the search was cancelled. `doubt` says why a formula that fits to rounding error is not called
    exact. Where a `form` was given, `searched` is the search's own result, and `comparison` compares the two.
    """

    verdict: Literal["exact", "approximation", "nothing found"]
    model: LaneNet
    written: sympy.Expr
    constants: tuple[Constant, ...]
    size: int
    validation_loss: float
    unexplained: float
    rmse: float
    noise: Literal["absolute", "relative", "given"]
    chi_squared: float | None
    held_back: bool
    trade_off: xr.Dataset
    fits: xr.Dataset
    models: dict[int, LaneNet]
    rivals: tuple[Rival, ...]
    parting: xr.Dataset
    finished: bool
    doubt: str | None
    seconds: float = 0.0
    form: str | None = None
    searched: "Discovery | None" = None
    comparison: str | None = None

    @property
    def exact(self) -> bool:
        """Whether it gives every digit of the samples, is short for them, and holds on the outermost."""
        return self.verdict == "exact"

    @property
    def expression(self) -> sympy.Expr:
        """The formula in SymPy."""
        return with_numbers(self.written)

    @property
    def parameters(self) -> int:
        return self.model.network.parameters

    @property
    def formula(self) -> str:
        """The expression in SymPy's syntax, at full precision."""
        return as_text(self.written)

    @property
    def latex(self) -> str:
        """The expression in LaTeX, with constants rounded to six digits."""
        return as_latex(self.written)

    @property
    def mathml(self) -> str:
        """`target = expression` for a web page, rounded likewise."""
        return as_mathml(self.written, self.model.schema.target)

    @property
    def summary(self) -> str:
        """The verdict in a few sentences."""
        if self.exact:
            rows = "the held-back samples" if self.held_back else "every row"
            return f"Exact: it fits {rows} to rounding error. {self.comparison or ''}".strip()
        unseen = "the held-back samples" if self.held_back else "rows left out in turn"
        if self.verdict == "nothing found":
            sentences = [f"Nothing found: no network clearly beats a constant on {unseen}."]
        elif self.doubt:
            sentences = [
                f"Approximation: it fits to about the samples' rounding error, but {self.doubt}. "
                "Do not trust it beyond the training range without further evidence."
            ]
        else:
            sentences = [
                f"Approximation: its error on {unseen} is {self.validation_loss**0.5:.3g}, which is "
                f"{self.unexplained**0.5 * 100:.3g} % of the target's spread. Unless that is noise, "
                "do not trust it beyond the training range."
            ]
            if self.noise == "relative":
                sentences.append("The errors grow with the target, so they were taken as relative.")
        if self.chi_squared is not None:
            sentences.append(f"Chi-squared per degree of freedom is {self.chi_squared:.3g}.")
        if self.comparison:
            sentences.append(self.comparison)
        elif self.rivals:
            count, top = len(self.rivals), self.rivals[0]
            others = "One other formula fits" if count == 1 else f"{count} other formulas fit"
            likeliest = "It" if count == 1 else "The likeliest"
            sentences.append(f"{others} about as well. {likeliest} is {top.formula}, and parts {top.where}.")
        if not self.finished:
            sentences.append("The search was cut short; more time may find more.")
        return " ".join(sentences)

    def __repr__(self) -> str:
        return f"{self.model.schema.target} = {self.formula}\n{self.summary}"
