"""`assess`: how an activation does against others, over the suite."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import xarray as xr

from lanes.assessment import suite, tables
from lanes.assessment.comparison import compare
from lanes.assessment.contest import Entrant, entrant_settings, run_contest, spelt
from lanes.assessment.cost import step_microseconds
from lanes.assessment.report import report_html
from lanes.assessment.residual import residual_runs
from lanes.assessment.suite import RIVALS, SUITE_VERSION, Problem, own_problem
from lanes.data.dataset import Data
from lanes.models.activations import activation as find_activation
from lanes.models.activations import (
    activation_warnings,
    definitions_text,
    parse_definition,
    parse_definitions,
    single_activation,
    typed_among,
)
from lanes.models.network import told_apart
from lanes.sweeps.comparison.significance import default_seeds
from lanes.sweeps.export import RUNS_ARE_SAFE
from lanes.sweeps.running.cluster import Scheduler
from lanes.sweeps.store.folder import Store
from lanes.utils.errors import LanesError, checked_int, quote
from lanes.utils.files import check_destination, write_file
from lanes.utils.values import as_list, listed_if_given
from lanes.utils.watching import report, stage, with_progress

SEEDS, MAX_SEEDS = 16, 1000


@dataclass(frozen=True, repr=False)
class Assessment:
    """What `assess` found.

    Parameters
    ----------
    runs
        Every run over `task`, `activation`, `lr` and `seed`, and the comparisons over `rival`.
        docs/assessment.md lists the variables.
    residual
        The residual networks' runs, if they were asked for.
    """

    runs: xr.Dataset
    residual: xr.Dataset | None = None

    @property
    def verdicts(self) -> dict[str, str]:
        """For each rival, whether the activation is "better" or "worse" over the suite, or "cannot tell"."""
        return dict(
            zip(self.runs["rival"].values.tolist(), self.runs["verdict"].values.tolist(), strict=True)
        )

    @property
    def summary(self) -> str:
        """The answer in a few sentences."""
        return tables.summary(self.runs)

    @property
    def method(self) -> str:
        """A paragraph that says what was done."""
        return tables.method(self.runs)

    @property
    def latex(self) -> str:
        """A table of the losses and verdicts, which needs the packages booktabs and graphicx."""
        return tables.latex(self.runs)

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{tables.over_suite(self.runs).to_string(index=False)}"


def assess(
    activation: str,
    against: str | Iterable[str] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    data: str | Data | Iterable[str | Data] | None = None,
    define: str | Iterable[str] | None = None,
    seeds: int | None = None,
    residual: bool = False,
    store: Store | str | os.PathLike[str] | bool | None = None,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    scheduler: Scheduler = None,
    progress: bool = True,
) -> Assessment:
    """Compare an activation with rivals over a fixed suite of tasks, each at equal size and its best rate.

    Parameters
    ----------
    activation
        A name, or a definition such as "Swish = z*sigmoid(b*z), b = 1".
    against
        The rivals, as names or definitions. By default ReLU, GELU, SiLU, Tanh and Sine.
    out
        An HTML file for the report. By default none is written.
    data
        Further data sets, or their names or formulas. Each has its own verdicts, and no part in the suite's.
    define
        Typed activations that `activation` or `against` name.
    seeds
        How many seeds to run. By default 16, or more if a verdict on every task and rival takes more.
    residual
        Whether to add small residual networks with layer norm, plain and gated. That takes some minutes.
    store, engine, device, threads, scheduler
        As for `sweep`.
    progress
        Whether to show a bar.

    Returns
    -------
    Assessment
        Its `verdicts` by rival, a `summary`, the `method`, the `latex` table, and all `runs`.
    """
    path = None if out is None else check_destination(out, (".html", ".htm"))
    entrants = find_entrants(activation, against, define)
    problems = [*suite.SUITE, *map(own_problem, listed_if_given(data))]
    for entrant in entrants if residual else ():
        single_activation(spelt(entrant))  # refuses a pair now, and not after the suite
    running = {"store": store, "engine": engine, "device": device, "threads": threads, "scheduler": scheduler}
    with with_progress(bool(progress), lasting=True):
        *_, runs = assess_in_steps(entrants, problems, seeds, running)
    with with_progress(bool(progress), lasting=True):
        found = Assessment(runs, residual_runs(entrants) if residual else None)
    if path is not None:
        write_file(path, report_html(found.runs, found.residual).encode(), RUNS_ARE_SAFE)
    return found


def find_entrants(activation: str, against: Any = None, define: Any = None) -> list[Entrant]:
    """List the activation and then its rivals, each once."""
    if isinstance(activation, str) and "=" not in activation and re.search(r"\bz\b", activation):
        raise LanesError(f"{quote(activation)} has no name. Write {quote(f'Mine = {activation}')}.")
    known = parse_definitions(define)
    own, *rivals = (
        parse_definition(text) if isinstance(text, str) and "=" in text else find_activation(text, known)
        for text in [activation, *as_list(RIVALS if against is None else against)]
    )
    entrants = list(dict.fromkeys([own, *rivals]))
    typed_among(entrants)  # refuses one name for two formulas
    if len(entrants) < 2:
        raise LanesError(f"{own.name} has no rival. Name another activation in against (--against).")
    return entrants


def assess_in_steps(
    entrants: Sequence[Entrant],
    problems: Sequence[Problem],
    seeds: int | None,
    running: Mapping[str, Any],
    may_store: Callable[[Problem, Entrant], bool] = lambda problem, entrant: True,
) -> Iterator[xr.Dataset]:
    """Yield the results so far after each task. The last are complete, unless the work was asked to stop."""
    if seeds is None:
        seeds = max(SEEDS, default_seeds(len(problems) * (len(entrants) - 1)))
    seeds = checked_int("seeds", seeds, 2, MAX_SEEDS)
    # Bad data is refused here, before any time goes into the suite.
    sizes = [problem.settings.network().parameters for problem in problems]
    names, parts = told_apart(problem.name for problem in problems), []
    attrs = {"plot": "assessment", "suite_version": SUITE_VERSION, "tasks": len(problems)}
    attrs["define"] = definitions_text(typed_among(entrants))
    attrs["warnings"] = " ".join(warning for each in entrants for warning in activation_warnings(each))
    for number, problem in enumerate(problems):
        with stage(number, len(problems), f"Task {number + 1} of {len(problems)}: {names[number]}"):
            stored = [may_store(problem, entrant) for entrant in entrants]
            if (part := run_contest(problem, entrants, seeds, stored, running)) is None:
                return
        picture = problem.settings.load_data().picture_size is not None
        part = part.assign(own=problem.own, picture=picture, target_parameters=sizes[number])
        parts.append(part.expand_dims(task=[names[number]]))
        complete = len(parts) == len(problems)
        runs = compare(xr.concat(parts, "task"), complete).assign_attrs(attrs, complete=int(complete))
        if complete:
            report(1, "Timing a step")
            networks = [entrant_settings(problems[0], entrant) for entrant in entrants]
            fused = all(entrant.at(0).fused for entrant in entrants)
            runs.attrs["timed_engine"] = engine = "fused" if fused else "torch"  # one for all, to compare
            runs["step_microseconds"] = "activation", step_microseconds(networks, engine)
        yield runs
