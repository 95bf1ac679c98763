"""A sweep's leaderboard as a LaTeX table, for a paper."""

import math

import numpy as np
import pandas as pd
import xarray as xr
from pylatexenc.latexencode import UnicodeToLatexEncoder

from lanes.sweeps.comparison.baselines import Baseline
from lanes.sweeps.comparison.caveats import footnotes
from lanes.sweeps.comparison.leaderboard import METRICS, leaderboard
from lanes.utils.errors import LanesError

_PAGE_ROWS = 36  # a longer table would run off the page
_WORDS = "Data", "Model", "Verdict", "Remarks"
_FLOAT = r"""\begin{table}
\centering\footnotesize
\caption%s
\smallskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%s}
\end{table}
"""
# pandas escapes only ASCII, and names may hold any letter.
_ENCODER = UnicodeToLatexEncoder(
    replacement_latex_protection="braces-all", unknown_char_policy="unihex", unknown_char_warning=False
)


def latex_table(
    results: xr.Dataset,
    *,
    against: Baseline | None = None,
    metric: str = "test_loss",
    confidence: float = 0.95,
) -> str:
    """A table with a row for each configuration at its best learning rate.

    Parameters
    ----------
    results
        What `sweep` returned, or a selection of it.
    against
        The baseline to compare with: a model, or labels such as `{"optimiser": "adam"}`.
    metric
        What is shown and compared: "test_loss", "ood_loss", "validation_loss" or "accuracy".
    confidence
        The level of the intervals, from 0.5 to 0.9999.

    Returns
    -------
    str
        LaTeX source, which needs the packages booktabs and graphicx.
    """
    if isinstance(results, xr.Dataset) and "statistic" in results.dims:
        raise LanesError("This is a summary. Give the results of the sweep, and against= if you compare.")
    table = leaderboard(results, metric, against, confidence)
    rows = table.drop_dims(["seed", "lane"], errors="ignore").to_dataframe()
    rows = rows.iloc[np.lexsort((rows["mean_validation_loss"], rows["data"].factorize()[0]))]
    caption = [
        f"Median {METRICS[table.attrs['metric']]} over seeds on {', '.join(rows['data'].unique())}, at the "
        "learning rate with the lowest mean validation loss.",
        table.attrs.get("method", ""),
        *footnotes(table),
    ]
    if not len(rows):
        raise LanesError("No run of this sweep has finished, so there is no table. Run the sweep again.")
    return latex_floats(_cells(rows), " ".join(caption), _WORDS)


def latex_floats(cells: pd.DataFrame, caption: str, left: tuple[str, ...]) -> str:
    """Lay out cells that are LaTeX already, a page at a time. The columns in `left` are flush left."""
    alignment = "".join("l" if name in left else "r" for name in cells)
    pages = (cells.iloc[start : start + _PAGE_ROWS] for start in range(0, len(cells), _PAGE_ROWS))
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "".join(
        _FLOAT % (latex_text(caption), page.to_latex(index=False, column_format=alignment).strip())
        for page in pages
    )


def _cells(rows: pd.DataFrame) -> pd.DataFrame:
    cells = {"Data": rows["data"].map(latex_text)} if rows["data"].nunique() > 1 else {}
    cells |= {"Model": rows["name"].map(latex_text), "Width": rows["width"], "Parameters": rows["parameters"]}
    cells |= {"Seeds": rows["runs"], "Median": rows["median"].map(latex_number)}
    if "verdict" in rows:
        interval = (
            "[" + rows["ratio_low"].map(latex_number) + ", " + rows["ratio_high"].map(latex_number) + "]"
        )
        cells["Ratio"] = rows["ratio"].map(latex_number)
        cells["Interval"] = interval.where(rows["ratio_low"].notna(), "--")
        cells["$p$"] = rows["p_value"].map(lambda p: latex_number(p, 2))
        cells["Verdict"] = rows["verdict"].replace("", "--")
        cells["Baseline's size"] = rows["baseline_parameters"].map("{:.0f}".format).replace("nan", "--")
    cells["Learning rate"] = rows["lr"].map("{:g}".format)
    return pd.DataFrame(cells | ({"Remarks": rows["remarks"]} if any(rows["remarks"]) else {}))


def latex_text(text: object) -> str:
    """In braces, or the [ of a hand-built network would be read as an option of the line break before it."""
    escaped = _ENCODER.unicode_to_latex(" ".join(str(text).split()))
    return "{" + escaped.replace("|", r"{\textbar}") + "}"


def latex_number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "--" if math.isnan(value) else r"$\infty$"
    if value == 0 or 1e-3 <= abs(value) < 10**digits - 0.5:
        return f"{value:#.{digits}g}".removesuffix(".")
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return rf"${mantissa} \cdot 10^{{{int(exponent)}}}$"
