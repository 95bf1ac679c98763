"""This tab shows why an activation behaves as it does: when units specialise, and what depth does."""

import math
from functools import partial
from typing import Any

import numpy as np
import panel as pn
import param
import xarray as xr

from lanes.explorer.state.results import Origin
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import or_reason
from lanes.explorer.tabs.form import choice
from lanes.explorer.tabs.result_tab import ResultTab
from lanes.explorer.tabs.theory.depth import HEIGHT, Depth
from lanes.explorer.tabs.theory.machine import MATRIX_UNITS, Machine, phase_diagram
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.plots.theory.committee import Plot as Curves
from lanes.plots.theory.committee import alpha_range
from lanes.theory.committee import ALPHA_RANGE, MOST_MIXED_UNITS, MOST_UNITS
from lanes.theory.spectrum import hermite_spectrum
from lanes.utils.errors import LanesError

_GUIDE = (
    "A student network learns from a teacher of the same shape, with α measuring the examples per weight. "
    "At first each student unit copies a blend of all teacher units (R = S). Given enough examples, each "
    "picks one of its own (R > S) and the error falls faster. The student settles in a minimum of the free "
    "energy: drag α to see a new one appear."
)
_FINITE = (
    "The points come from a network with {} inputs, and the curves hold for infinitely many. So the two "
    "differ a little, and most near a transition, which a finite network rounds off."
)
_CURVES = {
    "eps_g": ("Generalisation error", "lines are theory; points, simulated"),
    "overlaps": ("Overlaps", "R with a unit's own teacher, S with the others"),
    "delta": ("Specialisation", "a jump means first order"),
}
_MOST_SIMULATED = 10
_POINTS = 8


class TheoryTab(ResultTab[xr.Dataset]):
    key = "theory"
    title = "Theory"
    summary = "When do hidden units specialise, and what does depth do to a signal? Theory beside simulation."
    follows = ("definitions",)
    link = ("activation", "beside", "units", "zoom", "alpha", "energy", "start_at")

    activation = choice("Activation", ["Erf"])
    beside = choice("Second lane", ["none"])
    units = choice("Units, K", [*map(str, range(1, MOST_UNITS + 1)), "inf"], default="3")
    zoom = param.Integer(0, bounds=(0, 2), label="Range", doc="The lane whose transition is close up, from 1")
    alpha = param.Number(0, bounds=(0, ALPHA_RANGE[1]), doc="0 stands for the transition")
    energy = choice("Energy", {"averaged": "averaged", "real examples": "examples"})
    start_at = choice("Start at", ["teacher", "random"])

    def __init__(self, state: VisitorState) -> None:
        super().__init__(state)
        self.list_activations("activation", pairs=False)
        self.list_activations("beside", "none", pairs=False)
        self.depth = Depth(state)
        self.sections = (self.depth,)
        self._solved: Machine | None = None
        self._branches: xr.Dataset | None = None  # of that machine, once they are there
        self._close_up: bool | str = False

    def origin(self) -> Origin:
        """The result is a simulation. The curves are quick to solve again."""
        options = {name: getattr(self, name) for name in self.link if name != "alpha"}
        return Origin.of(self.key, **options, define=self._define)

    def restore(self, origin: Origin) -> None:
        self.restore_definitions(origin)
        super().restore(origin)

    @param.depends("activation", "beside", "units", "zoom", watch=True)
    def _go_to_the_transition(self) -> None:
        self.alpha = 0  # a link sets its own α after these

    def build(self) -> pn.viewable.Viewable:
        card = partial(PlotCard, height=HEIGHT, note="Solving…", svg=True)
        self.curves = [card(*words, kind=self._make_curves, quantity=name) for name, words in _CURVES.items()]
        self.profile = card("Free energy", "dots are its minima")
        self.phases = card("Phase diagram")
        self.matrix = card("Overlap matrix", kind="committee_overlap", svg=False)
        self.spectrum = card("Hermite spectrum", "variance by order")
        self.statement, self._finite = Paragraph(strong=True), Paragraph(visible=False)
        self._range = self.menu("zoom", 140)
        self._slider = pn.widgets.FloatSlider(label="α", show_value=False, width=240, align="end")
        self.on_edit(self._slider, partial(setattr, self, "alpha"))
        self.menus = {name: self.activation_menu(name, 105) for name in ("activation", "beside")}
        machine = *self.menus.values(), self.select("units", 65), self._range, self._slider
        sampling = self.select("energy", 125), self.select("start_at", 90)
        simulate = self.button("Simulate", self.simulate, primary=True)
        return style.stack(
            style.toolbar(*machine, *sampling, simulate, self.progress, self.kept_menu),
            style.stack(Paragraph(_GUIDE, muted=True), self.statement, self._finite, gap=2),
            style.grid(*self.curves),
            style.grid(self.profile, self.matrix, self.phases, self.spectrum),
            self.depth.build(),
        )

    def refresh(self) -> None:
        machine, define = self._machine(), self.state.setup.define_only([self.activation])
        self.depth.param.update(activation=self.activation, define=define)
        if machine != self._solved:
            self._solved, self._branches = machine, None
            self.compute(machine.solve, self._take_curves)
        if (branches := self._branches) is None:
            return
        self._frame(branches)
        if self.changed("curves", branches, self.zoom, self.result):
            self._show_curves(branches)
        if self.changed("cut", branches, self.zoom, self.result, self.alpha):
            self._cut(branches, machine)
        self.aside("spectrum", _spectrum, self.spectrum.fill, self.activation, define, machine.K)
        if self.aside("phases", phase_diagram, self._show_phases, self.activation, define):
            self.phases.clear("Solving…")
        elif self.phases.data is not None:
            self.phases.plot.point_at(machine.K)

    def simulate(self) -> None:
        machine = self._machine()
        if self._branches is None or machine != self._solved:
            raise LanesError("There are no curves to simulate beside yet. Wait until they are drawn.")
        if machine.K > _MOST_SIMULATED:
            raise LanesError(
                f"K is {machine.K:g}, and the page simulates up to {_MOST_SIMULATED} units. Choose fewer, "
                "or call lanes.committee_simulation from Python."
            )
        low, high = alpha_range(self._branches, self._close_up)
        alphas = low + (high - low) * (np.arange(_POINTS) + 0.5) / _POINTS
        if not self.producing:
            self.produce(partial(machine.simulate, alphas, self.energy, self.start_at))

    @property
    def _define(self) -> str:
        return self.state.setup.define_only([self.activation, self.beside])

    def _machine(self) -> Machine:
        K = math.inf if self.units == "inf" else int(self.units)
        if self.beside in ("none", self.activation):
            return Machine(self.activation, K, self._define)
        if not 2 <= K <= MOST_MIXED_UNITS:
            self.state.messages.say(f"Two lanes share 2 to {MOST_MIXED_UNITS} units, so K has been set to 4.")
            self.units, K = "4", 4
        return Machine(f"{self.activation}-{self.beside}", K, self._define)

    def _take_curves(self, solved: tuple[str, xr.Dataset | None]) -> None:
        self.statement.text, self._branches = solved
        if self._branches is None:
            self.forget("phases")
            self.forget("spectrum")
            for card in (*self.curves, self.profile, self.phases, self.spectrum, self.matrix):
                card.clear("The theory does not apply.")
        self.invalidate()

    def _frame(self, branches: xr.Dataset) -> None:
        """Fit the range menu and the slider to the curves and the zoom."""
        lanes, marks = branches.activation.split("-"), np.atleast_1d(branches.alpha_b)
        choices = {f"{lane} transition": i + 1 for i, lane in enumerate(lanes) if np.isfinite(marks[i])}
        self.zoom = zoom = self.zoom if self.zoom in choices.values() else 0
        self._close_up = lanes[zoom - 1] if zoom else False
        low, high = alpha_range(branches, self._close_up)
        step, digits = (high - low) / 400, 4 + max(0, math.ceil(math.log10(high / (high - low))))
        if not low + step <= self.alpha <= high:
            self.alpha = float(marks[zoom - 1] if zoom else np.nanmin(marks) if choices else high / 3)
        self.put(self._range, options={"all α": 0} | choices, value=zoom)
        label = f"α = {self.alpha:.{digits}g}"
        self.put(self._slider, start=low + step, end=high, step=step, value=self.alpha, label=label)

    def _make_curves(self, data: xr.Dataset, **options: Any) -> Curves:
        return Curves(data, simulation=self.result, zoom=self._close_up, **options)

    def _show_curves(self, branches: xr.Dataset) -> None:
        simulation = self.result
        for card in self.curves:
            if card.plot is not None:
                card.plot.simulation, card.plot.zoom = simulation, self._close_up
            card.show(branches.drop_vars("overlap", errors="ignore"))  # it would swell the downloads
            card.also = None if simulation is None else _simulated(simulation)
        self._finite.visible = simulation is not None
        if simulation is not None:
            self._finite.text = _FINITE.format(simulation.attrs["inputs"])
        if branches.delta.isnull().all():
            self.curves[-1].clear("A single unit has no other teacher, so there is no R − S.")

    def _cut(self, branches: xr.Dataset, machine: Machine) -> None:
        """Show the free energy and the overlap matrix at the slider's α, or the matrix of a new point."""
        alpha, close_up, simulation = self.alpha, self._close_up, self.result
        for card in self.curves:
            card.plot.point_at(alpha)
        newest = self.changed("points", simulation)

        def work() -> tuple[xr.Dataset, xr.Dataset | str]:
            if simulation is None:
                state = machine.equilibrium(alpha)
            else:
                state = simulation.isel(alpha=-1) if newest else simulation.sel(alpha=alpha, method="nearest")
            return state, machine.profile(branches, alpha, close_up)

        def draw(result: tuple[xr.Dataset, xr.Dataset | str]) -> None:
            state, profile = result
            self.profile.fill(profile)
            self.matrix.show(state[["overlap"]])
            theory = "theory" if machine.K <= MATRIX_UNITS else f"theory, first {MATRIX_UNITS} units"
            self.matrix.hint = f"{'simulated' if simulation else theory}, at α = {float(state.alpha):.5g}"

        self.compute(work, draw)

    def _show_phases(self, phases: xr.Dataset) -> None:
        self.phases.show(phases)
        self.phases.hint = f"{phases.activation} alone; ○ is second order"
        self.invalidate()


def _spectrum(name: str, define: str, K: float) -> xr.Dataset | str:
    return or_reason(hermite_spectrum, name, K, define=define)


def _simulated(simulation: xr.Dataset) -> xr.Dataset:
    """The points, under names that the curves do not have."""
    points = simulation[[name for name, v in simulation.items() if set(v.dims) <= {"alpha", "lane"}]]
    return points.rename({name: f"simulated_{name}" for name in (*points.data_vars, "alpha")})
