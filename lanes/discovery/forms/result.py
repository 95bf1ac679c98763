"""The result for a form: its named constants, and how it compares with what the search found."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from lanes.discovery.forms.fitting import refit
from lanes.discovery.forms.reading import Form
from lanes.discovery.graph import Samples, evaluate, predict
from lanes.discovery.output.finishing import describe
from lanes.discovery.output.result import Discovery
from lanes.discovery.output.rivals import rivals_of
from lanes.discovery.output.uncertainty import Constant, derivatives, least_squares_errors
from lanes.discovery.search.rows import Rows
from lanes.discovery.selection.description_length import digits_length, form_length, residual_length
from lanes.discovery.selection.hall_of_fame import DECISIVE, HallOfFame
from lanes.discovery.selection.parting import Probe
from lanes.discovery.selection.residuals import left_out_errors

_UNDETERMINED = 1e5  # times the error that a constant would have if the others were known


def result_for(
    form: Form, values: np.ndarray, searched: Discovery, hall: HallOfFame, rows: Rows
) -> Discovery:
    """Make the result for a form whose constants have these least-squares `values`."""
    samples, best, inputs = rows.samples, hall.best, len(rows.samples.x)
    jacobian, residual = _linearised(form, values, samples)
    fit = evaluate(form.graph(values, inputs), samples)
    # These are the textbook's errors, unless the rows of a group clearly share theirs.
    between, within, count = samples.scatter(residual, len(values))
    shared = fdtrc(count - len(values), len(samples) - count, between / within) < 0.01
    taken = samples if shared else replace(samples, groups=np.arange(len(samples)))
    errors = least_squares_errors(jacobian, residual, taken, rows.sigma)[1]
    alone = fit.noise**0.5 / np.linalg.norm(jacobian, axis=1)
    errors[~(errors < _UNDETERMINED * len(samples) ** 0.5 * alone) | np.isinf(alone)] = math.inf
    fields = describe(fit, fit.size, left_out_errors(jacobian, residual, samples), len(values), hall, rows)

    # It is compared under the search's weighting of the rows. Its form, named beforehand, costs nothing.
    weighed = refit(form, values, best.samples)
    jacobian, residual = _linearised(form, weighed, best.samples)
    scatter, probe = best.samples.scatter(residual, len(values)), Probe(best.whole)
    length = residual_length(best.samples, scatter, len(values))
    length += digits_length(jacobian * np.abs(weighed)[:, None], best.samples, scatter)[0]
    same = probe.gaps(predict(form.graph(weighed, inputs), probe.x), probe.values).max() < 1
    exact = searched.exact and (same or (fit.at_rounding and fit.in_full))
    others = [] if exact else [best, *hall.contenders()]
    close = [each for each in others if each.description - form_length(each.whole) < length + DECISIVE]
    rivals, parting = rivals_of(fit, length, close, form.graph(weighed, inputs), rows.schema)

    found = searched.trade_off["formula"].sel(size=searched.size).item()
    found += f", with an RMS error of {searched.rmse:.3g} against the form's {fields['rmse']:.3g}"
    comparison = f"The search finds nothing clearly better. Its best is {found}."
    if same or exact:
        comparison = "The search finds the same function."
    elif best.description < length - DECISIVE:
        comparison = f"The search finds a clearly better formula: {found}."
    if best.samples.noise == "relative":
        comparison += " The errors seem to grow with the target. Give sigma to weigh the form's rows so."
    if loose := [name for name, error in zip(form.constants, errors, strict=True) if error == math.inf]:
        comparison += f" The rows do not determine {', '.join(loose)}. Is a column's name misspelt?"
    return replace(
        searched,
        verdict="exact" if exact else "approximation",
        constants=tuple(map(Constant, values.tolist(), errors.tolist(), form.constants)),
        doubt=None,
        rivals=rivals,
        parting=parting,
        form=form.text,
        searched=searched,
        comparison=comparison,
        **fields,
    )


def _linearised(form: Form, values: np.ndarray, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """Give the weighted derivatives and residuals."""
    jacobian = derivatives(lambda trial: form.values(trial, samples.x), values, samples)
    return jacobian, (samples.y - form.values(values, samples.x)) * samples.row_weights
