"""A sweep's standings as a LaTeX table, for a paper."""

import math

import numpy as np
import pandas as pd
import xarray as xr
from pylatexenc.latexencode import UnicodeToLatexEncoder

from lanes.errors import LanesError
from lanes.sweeps.baselines import Baseline
from lanes.sweeps.paired import describe_method
from lanes.sweeps.standings import METRICS, standings

_PAGE_ROWS = 36  # a longer table would run off the page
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
    table = standings(results, metric, against, confidence)
    rows = table.drop_dims(["seed", "lane"], errors="ignore").to_dataframe()
    measure = METRICS[table.attrs["metric"]]
    caption = f"Median {measure} over seeds, at the learning rate with the lowest mean validation loss."
    if "verdict" in rows:
        caption += " " + describe_method(table)
    rows = rows.iloc[np.lexsort((rows["mean_validation_loss"], rows["data"].factorize()[0]))]
    pages = [rows.iloc[start : start + _PAGE_ROWS] for start in range(0, len(rows), _PAGE_ROWS)]
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "".join(_table(page, caption) for page in pages)


def _table(rows: pd.DataFrame, caption: str) -> str:
    heads, alignment = ["Model", "Width", "Parameters", "Seeds", "Median"], "lrrrr"
    if compared := "verdict" in rows:
        heads, alignment = [*heads, "Ratio", "Interval", "$p$", "Verdict"], alignment + "rcrl"
    lines = [r"\begin{table}", r"\centering\footnotesize", rf"\caption{_text(caption)}"]
    lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
    lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", " & ".join(heads) + r" \\"]
    for data, group in rows.groupby("data", sort=False):
        lines += [r"\midrule", rf"\multicolumn{{{len(heads)}}}{{l}}{{\emph{_text(data)}}} \\"]
        for row in group.itertuples():
            cells = [_text(row.name), row.width, row.parameters, row.runs, _number(row.median)]
            if compared:
                limits = f"[{_number(row.ratio_low)}, {_number(row.ratio_high)}]"
                interval = "--" if math.isnan(row.ratio_low) else limits
                cells += [_number(row.ratio), interval, _number(row.p_value, 2), row.verdict or "--"]
            lines.append(" & ".join(map(str, cells)) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""])


def _text(text: object) -> str:
    """In braces, or the [ of a hand-built network would be read as an option of the line break before it."""
    escaped = _ENCODER.unicode_to_latex(" ".join(str(text).split()))
    return "{" + escaped.replace("|", r"{\textbar}") + "}"


def _number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "--" if math.isnan(value) else r"$\infty$"
    if value == 0 or 1e-3 <= abs(value) < 10**digits - 0.5:
        return f"{value:#.{digits}g}".removesuffix(".")
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return rf"${mantissa} \cdot 10^{{{int(exponent)}}}$"
