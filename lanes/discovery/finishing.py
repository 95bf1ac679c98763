"""From the search's findings to its result: constants snapped, the network laid out, the formulas written."""

import time
from collections.abc import Callable

import numpy as np

from lanes.data.dataset import Split
from lanes.discovery.choice import HANDFUL, leading
from lanes.discovery.findings import Finding, Findings
from lanes.discovery.fitting import Candidate, evaluate
from lanes.discovery.formula import expression
from lanes.discovery.result import Discovery, Noise, Verdict
from lanes.discovery.rows import MAX_ROWS, Rows
from lanes.discovery.snapping import snapped, with_simple_exponents, with_simple_steps
from lanes.discovery.standard_form import as_written
from lanes.discovery.trade_off import Entry, fits, trade_off
from lanes.discovery.uncertainty import constants_of
from lanes.models.module import LaneNet

Hook = Callable[[], object]

_NOISES: dict[str, Noise] = {"plain": "absolute", "relative": "relative", "given": "given"}


def finished(
    findings: Findings, rows: Rows, by_itself: bool, started: float, between: Hook, late: Callable[[], bool]
) -> Discovery:
    """`between` is called between pieces of work, and what can be left out is once it is `late`."""
    best = leading(findings)
    exact = findings.is_exact(best)
    verdict: Verdict = "exact" if exact else "nothing found" if best is findings.constant else "approximation"
    chosen = _snapped(best, findings, between, late)
    result, written = Entry.of(best, rows, chosen), expression(chosen.whole, rows.schema.inputs)
    if rows.validation and len(rows.validation.y) > MAX_ROWS:
        result = result._replace(loss=_loss(result.model, rows.validation, between, late) or result.loss)
    entries = [result]
    for finding in findings.front():
        between()
        entries += [Entry.of(finding, rows)] if finding.size != best.size else []
    entries.sort(key=lambda entry: entry.size)
    losses, noise = trade_off(entries, best.size, rows), _NOISES[chosen.train.samples.view]
    spare = max(len(rows.samples) - best.train.graph.constants, 1)
    return Discovery(
        verdict=verdict,
        model=result.model,
        written=written,
        constants=constants_of(written, rows.schema.inputs, chosen.train.samples, rows.sigma),
        size=best.size,
        validation_loss=result.loss,
        unexplained=result.loss / (losses.attrs["variance"] or 1),
        rmse=float(np.sqrt(np.mean(chosen.misses**2))),
        noise=noise,
        chi_squared=None if rows.sigma is None else float(np.sum((chosen.misses / rows.sigma) ** 2) / spare),
        held_back=rows.validation is not None,
        trade_off=losses,
        fits=fits(entries, best.size, rows, noise),
        seconds=time.monotonic() - started,
        finished=by_itself,
        doubt=findings.doubt(best) if best.at_rounding else None,
        shortened=findings.best().size > best.size,
    )


def _snapped(best: Finding, findings: Findings, between: Hook, late: Callable[[], bool]) -> Finding:
    """In standard form, and with its constants snapped wherever that costs none of the digits it gives."""

    def as_good(trial: Candidate) -> bool:
        finding = findings.judged(trial, best.whole.samples)
        if best.audit is None or finding.audit is None or not finding.at_rounding:
            return not best.at_rounding
        return finding.audit.gives_every_digit or not best.audit.gives_every_digit

    fitted = as_written(best.train)
    if len(findings.samples) <= HANDFUL and not best.at_rounding and findings.samples.view != "given":
        fitted = with_simple_exponents(fitted, between)
    fitted = snapped(fitted, as_good, between, late)
    graph = with_simple_steps(fitted.graph, evaluate(fitted.graph, best.whole.samples).values)
    return findings.judged(evaluate(graph, fitted.samples), best.whole.samples)


def _loss(model: LaneNet, split: Split, between: Hook, late: Callable[[], bool]) -> float | None:
    """On every row, or None if it gets too late for that."""
    total = 0.0
    for start in range(0, len(split.y), MAX_ROWS):
        between()
        if late():
            return None
        rows = slice(start, start + MAX_ROWS)
        total += float(np.sum((model.predict(split.x[rows], warn=False) - split.y[rows]) ** 2))
    return total / len(split.y)
