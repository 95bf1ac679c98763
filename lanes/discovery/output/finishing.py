"""From the hall of fame to the result: constants snapped, the network laid out, the formulas written."""

import math
from typing import Any

import numpy as np

from lanes.discovery.graph import Fit, evaluate
from lanes.discovery.graph.standard_form import as_written
from lanes.discovery.output.result import Discovery
from lanes.discovery.output.rivals import rivals_of
from lanes.discovery.output.trade_off import Entry, fits, trade_off
from lanes.discovery.output.uncertainty import constants_of
from lanes.discovery.search.budget import Budget
from lanes.discovery.search.rows import Rows
from lanes.discovery.selection.hall_of_fame import DECISIVE, HallOfFame, Member
from lanes.discovery.selection.snapping import snapped, with_simple_steps
from lanes.models.calibration import Calibration
from lanes.utils.watching import stoppable


def finish(hall: HallOfFame, rows: Rows, budget: Budget, finished: bool) -> Discovery:
    """Make the result of a search, which has `finished` if it ended by itself."""
    best, exact = hall.best, hall.is_exact(hall.best)
    chosen = _snapped(best, budget, exact)
    # Where no rows are held back, a constant that has snapped was still taken from them.
    cautious = chosen if rows.held_back or _loss(chosen, rows) > _loss(best, rows) else best
    fields = describe(chosen.whole, best.size, _unseen(cautious, rows), best.graph.constants, hall, rows)
    contenders = () if exact or best is hall.constant else hall.contenders()
    rivals, parting = rivals_of(chosen.whole, best.description, contenders, best.graph, rows.schema)
    return Discovery(
        verdict="exact" if exact else "nothing found" if best is hall.constant else "approximation",
        constants=constants_of(fields["written"], rows.schema.inputs, chosen.training, rows.sigma),
        held_back=rows.held_back,
        finished=finished,
        doubt=hall.doubt(best) if best.at_rounding else None,
        rivals=rivals,
        parting=parting,
        **fields,
    )


def describe(
    result: Fit, size: int, unseen: np.ndarray, constants: int, hall: HallOfFame, rows: Rows
) -> dict[str, Any]:
    """Give the fields of a `Discovery` that say how a result of so many constants fits, beside the others.

    `unseen` holds its errors on the rows that were held back, or else left out in turn.
    """
    entry = Entry(size, result, float(np.mean(unseen**2)), rows)
    if math.isfinite(entry.loss):
        groups = np.unique(rows.samples.groups[-len(unseen) :], return_inverse=True)[1]
        entry.model.calibration = Calibration.of(unseen[:, None], groups, entry.model.vector())
    entries, noise = [entry], result.samples.noise
    for member in stoppable(each for each in hall.front() if each.size != entry.size):
        loss = _loss(member, rows)
        if not rows.held_back and member.size > hall.best.size:
            # Its form was found on these very rows. Leaving some out does not show that it fits their noise.
            if hall.best.beats(member, DECISIVE):
                continue
            loss = max(loss, _loss(hall.best, rows))
        entries.append(Entry(member.size, as_written(member.whole), loss, rows))
        member.release()
    entries.sort(key=lambda each: each.size)
    losses, spare = trade_off(entries, entry.size, rows), max(len(rows.samples) - constants, 1)
    chi_squared = None if rows.sigma is None else float(np.sum((entry.misses / rows.sigma) ** 2) / spare)
    return {
        "written": entry.written,
        "model": entry.model,
        "models": {each.size: each.model for each in entries},
        "size": entry.size,
        "validation_loss": entry.loss,
        "unexplained": entry.loss / (losses.attrs["variance"] or 1),
        "rmse": float(np.sqrt(np.mean(entry.misses**2))),
        "noise": noise,
        "chi_squared": chi_squared,
        "trade_off": losses,
        "fits": fits(entries, entry.size, rows, noise),
    }


def _unseen(member: Member, rows: Rows) -> np.ndarray:
    """Give the errors on the rows held back, or else on each group left out in turn."""
    return member.misses[rows.cut :] if rows.held_back else member.left_out


def _loss(member: Member, rows: Rows) -> float:
    return float(np.mean(_unseen(member, rows) ** 2))


def _snapped(best: Member, budget: Budget, exact: bool) -> Member:
    """Put it in standard form, and snap its constants wherever that costs none of the digits it gives."""

    def as_good(trial: Fit) -> bool:
        member = Member(evaluate(trial.graph, best.training), best.samples)
        return member.at_rounding and (member.audit.gives_every_digit or not best.audit.gives_every_digit)

    judge = as_good if best.at_rounding else lambda _: True
    fitted = snapped(as_written(best.train), judge, budget.spend, lambda: not exact and budget.overdrawn())
    graph = with_simple_steps(fitted.graph, evaluate(fitted.graph, best.samples).values)
    return Member(evaluate(graph, best.training), best.samples)
