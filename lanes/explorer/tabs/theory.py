"""This tab shows why an activation behaves as it does: when units specialise, and what depth does."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import panel as pn
import param
import xarray as xr

from lanes.explorer.hosting.jobs import Job, publish
from lanes.explorer.state.definitions import YOUR_OWN, on_offer
from lanes.explorer.state.results import Origin
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import choice
from lanes.explorer.tabs.result_tab import ResultTab
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.models.activations import ActivationSpec, definitions_text, parse_definitions
from lanes.plots.theory.committee import Plot as Curves
from lanes.plots.theory.committee import alpha_range
from lanes.theory.branches import committee_branches
from lanes.theory.committee import ALPHA_RANGE, MOST_MIXED_UNITS, MOST_UNITS, Committee
from lanes.theory.profile import committee_profile
from lanes.theory.propagation import signal_propagation
from lanes.theory.spectrum import hermite_spectrum
from lanes.theory.transition import PHASE_UNITS, committee_phases, committee_transition
from lanes.utils.errors import LanesError
from lanes.utils.watching import checkpoint, stage, stop_requested, stoppable

_GUIDE = (
    "A student network learns from a teacher of the same shape, with α measuring the examples per weight. "
    "At first each student unit copies a blend of all teacher units (R = S). Given enough examples, each "
    "picks one of its own (R > S) and the error falls faster. The student settles in a minimum of the free "
    "energy: drag α to see a new one appear."
)
_DEPTH_GUIDE = (
    "What does depth do before any training? The lines are the theory of infinitely wide layers, and the "
    "points are measured in real networks. A deep network needs a gradient that neither fades nor explodes."
)
_DEPTH_CARDS = {
    "variance": ("Variance by layer", "of the units' inputs"),
    "correlation": ("Correlation by layer", "at 1, two samples look alike"),
    "gradient": ("Gradient by layer", "it travels from right to left"),
    "variance_map": ("Variance map", "where the lines cross, the variance stays as it is"),
    "correlation_map": ("Correlation map", "at variance 1"),
}
_FINITE = (
    "The points come from a network with {} inputs, and the curves hold for infinitely many. So the two "
    "differ a little, and most near a transition, which a finite network rounds off."
)
_HEIGHT = "max(230px, calc(50vh - 125px))"
_MOST_SIMULATED = 10
_MOST_EXAMPLES = 6000
_MOST_SWEEPS = 5000
_POINTS = 8
_MATRIX_UNITS = 12


class _Chosen(NamedTuple):
    name: str
    K: float
    define: str


class TheoryTab(ResultTab[xr.Dataset]):
    key = "theory"
    title = "Theory"
    summary = "When do hidden units specialise, and what does depth do to a signal? Theory beside simulation."
    follows = ("definitions",)
    link = ("activation", "beside", "units", "zoom", "alpha", "energy", "start_at", "weights", "biases")

    activation = choice("Activation", ["Erf"])
    beside = choice("Second lane", ["none"])
    units = choice("Units, K", [*map(str, range(1, MOST_UNITS + 1)), "inf"], default="3")
    zoom = param.Integer(0, bounds=(0, 2), doc="The lane whose transition is shown close up, from 1")
    alpha = param.Number(0, bounds=(0, ALPHA_RANGE[1]), doc="0 stands for the transition")
    energy = choice("Energy", {"averaged": "averaged", "real examples": "examples"})
    start_at = choice("Start at", ["teacher", "random"])
    weights = choice("Weight variance", ["critical", "0.5", "1", "1.5", "2", "3", "4"])
    biases = choice("Bias variance", ["0", "0.01", "0.05", "0.2", "1"])

    def __init__(self, state: VisitorState) -> None:
        super().__init__(state)
        self._list_activations()
        state.watch(self._list_activations, "definitions")
        self._branches: xr.Dataset | None = None
        self._simulation: xr.Dataset | None = None
        self._drawn: dict[str, object] = {}  # for each part of the view, the settings it shows
        self._close_up: bool | str = False
        self._side_jobs: dict[str, Job] = {}

    def origin(self) -> Origin:
        """The result is a simulation. The curves are quick to solve again."""
        options = {
            name: getattr(self, name) for name in self.link if name not in ("alpha", "weights", "biases")
        }
        return Origin.of(self.key, **options, define=self._define(self.activation, self.beside))

    def restore(self, origin: Origin) -> None:
        """Points are only ever drawn beside the curves of their own formula, so that comes back too."""
        then = origin.options["define"]
        if (now := self._define(origin.options["activation"], origin.options["beside"])) != then:
            self.state.setup.learn(parse_definitions(then))
            self.state.messages.say(
                f"You have {then} again, as it was simulated." + f" It was {now}." * bool(now)
            )
        super().restore(origin)

    def _list_activations(self, *_: object) -> None:
        offered = on_offer(self.state.setup.definitions)
        names = {name.lower(): name for name, entry in offered.items() if isinstance(entry, ActivationSpec)}
        for menu, first in ("activation", []), ("beside", ["none"]):
            chosen = names.get(getattr(self, menu).lower(), self.param[menu].default)
            self.param[menu].objects = [*first, *names.values()]
            setattr(self, menu, chosen)

    def _choose(self, menu: str, name: str) -> None:
        if name == YOUR_OWN:
            self._fill_menus()  # as they were, until one has been typed
            self.state.ask_activation(getattr(self, menu), partial(setattr, self, menu))
        else:
            setattr(self, menu, name)

    def _fill_menus(self) -> None:
        for menu, select in self._menus.items():
            self.put(select, options=[*self.param[menu].objects, YOUR_OWN], value=getattr(self, menu))

    def build(self) -> pn.viewable.Viewable:
        card = partial(PlotCard, height=_HEIGHT, note="Solving…")

        def curves(title: str, hint: str, quantity: str) -> PlotCard:
            return card(title, hint, kind=partial(self._make_curves, quantity=quantity), svg=True)

        self.curves = [
            curves("Generalisation error", "lines are theory; points, simulated", "eps_g"),
            curves("Overlaps", "R with a unit's own teacher, S with the others", "overlaps"),
            curves("Specialisation", "a jump means first order", "delta"),
        ]
        self.profile = card("Free energy", "dots are its minima", svg=True)
        self.phases = card("Phase diagram", svg=True)
        self.matrix = card("Overlap matrix", kind="committee_overlap")
        self.spectrum = card("Hermite spectrum", "variance by order", svg=True)
        self.depth = [card(*words, svg=True, quantity=name) for name, words in _DEPTH_CARDS.items()]
        self.statement, self.depth_statement = (Paragraph(styles={"font-weight": "600"}) for _ in range(2))
        self._range = pn.widgets.Select(label="Range", options={"all α": 0}, width=140)
        self._slider = pn.widgets.FloatSlider(label="α", show_value=False, width=240, align="end")
        self.on_edit(self._range, lambda zoom: self.param.update(zoom=zoom, alpha=0))
        self.on_edit(self._slider, lambda alpha: self.param.update(alpha=alpha))
        self._menus = {menu: self.menu(menu, 105, self._choose) for menu in ("activation", "beside")}
        self._fill_menus()
        controls = style.toolbar(
            *(*self._menus.values(), self.select("units", 65), self._range, self._slider),
            *(self.select("energy", 125), self.select("start_at", 90)),
            self.button("Simulate", self.simulate, primary=True),
            self.progress,
            self.kept_menu,
        )
        self._finite = Paragraph(visible=False)
        words = style.stack(
            Paragraph(_GUIDE, muted=True), self.statement, self._finite, styles={"gap": "2px"}
        )
        return style.stack(
            *(controls, words, style.grid(*self.curves)),
            style.grid(self.profile, self.matrix, self.phases, self.spectrum),
            style.toolbar(self.select("weights", 125), self.select("biases", 125)),
            style.stack(Paragraph(_DEPTH_GUIDE, muted=True), self.depth_statement, styles={"gap": "2px"}),
            *(style.grid(*self.depth[:3]), style.grid(*self.depth[3:])),
        )

    def refresh(self) -> None:
        self._fill_menus()
        committee = self._chosen()
        if self._drawn.get("curves") != committee:
            self._solve(committee)
        if self.result is not self._simulation:
            self._show_points(self.result)
        alone = self.activation, self._define(self.activation)
        self._aside("depth", _propagation, self._show_depth, *alone, self.weights, self.biases)
        if self._branches is None:
            return
        if self._drawn["zoom"] != self.zoom or not self._slider.start <= self.alpha <= self._slider.end:
            self._frame(self._branches)
        if self._drawn["alpha"] != self.alpha:
            self._cut(self._branches, committee)
        self._aside("spectrum", _spectrum, self.spectrum.fill, *alone, committee.K)
        if self._aside("phases", _phases, self._show_phases, *alone):
            self.phases.clear("Solving…")
        elif self.phases.data is not None:
            self.phases.plot.point_at(committee.K)

    def simulate(self) -> None:
        chosen = self._chosen()
        if self._branches is None or self._drawn.get("curves") != chosen:
            raise LanesError("There are no curves to simulate beside yet. Wait until they are drawn.")
        if (K := chosen.K) > _MOST_SIMULATED:
            raise LanesError(
                f"K is {K:g}, and the page simulates up to {_MOST_SIMULATED} units. Choose fewer, "
                "or call lanes.committee_simulation from Python."
            )
        low, high = alpha_range(self._branches, self._close_up)
        alphas = low + (high - low) * (np.arange(_POINTS) + 0.5) / _POINTS
        if not self.producing:
            self.produce(partial(_simulate, chosen, alphas, self.energy, self.start_at))

    def _define(self, *names: str) -> str:
        return definitions_text(tuple(entry for entry in self.state.setup.definitions if entry.name in names))

    def _chosen(self) -> _Chosen:
        K = math.inf if self.units == "inf" else int(self.units)
        if self.beside in ("none", self.activation):
            return _Chosen(self.activation, K, self._define(self.activation))
        if not 2 <= K <= MOST_MIXED_UNITS:
            self.state.messages.say(f"Two lanes share 2 to {MOST_MIXED_UNITS} units, so K has been set to 4.")
            self.units, K = "4", 4
        return _Chosen(f"{self.activation}-{self.beside}", K, self._define(self.activation, self.beside))

    def _solve(self, committee: _Chosen) -> None:
        name, K, define = committee

        def work() -> tuple[str, xr.Dataset | None]:
            try:
                statement = committee_transition(name, K, define=define).statement
            except LanesError as error:  # a typed function may have no Gaussian average
                return str(error), None
            checkpoint()
            try:
                return statement, committee_branches(name, K, define=define)
            except LanesError:  # the statement says why
                return statement, None

        def draw(result: tuple[str, xr.Dataset | None]) -> None:
            self.statement.text, self._branches = result
            if self._branches is None:
                for part in self._side_jobs.keys() & {"phases", "spectrum"}:
                    self._side_jobs[part].cancel()
                    self._drawn[part] = None
                for card in (*self.curves, self.profile, self.phases, self.spectrum, self.matrix):
                    card.clear("The theory does not apply.")
            self.invalidate()

        if "curves" in self._drawn:  # the first α may come from a link
            self.alpha = 0
        self._drawn |= {"curves": committee, "zoom": None}
        self._branches = self._simulation = None
        self.compute(work, draw)

    def _frame(self, branches: xr.Dataset) -> None:
        """Fit the range menu, the slider and the curves to the committee and the zoom."""
        lanes, marks = branches.activation.split("-"), np.atleast_1d(branches.alpha_b)
        choices = {f"{lane} transition": i + 1 for i, lane in enumerate(lanes) if np.isfinite(marks[i])}
        zoom = self.zoom if self.zoom in choices.values() else 0
        self._close_up = lanes[zoom - 1] if zoom else False
        low, high = alpha_range(branches, self._close_up)
        step = (high - low) / 400
        alpha = self.alpha
        if not low + step <= alpha <= high:
            alpha = marks[zoom - 1] if zoom else np.nanmin(marks) if choices else high / 3
        self.put(self._range, options={"all α": 0} | choices, value=zoom)
        self.put(self._slider, start=low + step, end=high, step=step, value=float(alpha))
        self._drawn |= {"zoom": zoom, "alpha": None}
        self.param.update(zoom=zoom, alpha=float(alpha))
        self._show_curves()

    def _make_curves(self, data: xr.Dataset, **options: Any) -> Curves:
        return Curves(data, simulation=self._simulation, zoom=self._close_up, **options)

    def _show_curves(self) -> None:
        assert self._branches is not None
        for card in self.curves:
            if card.plot is not None:
                card.plot.simulation, card.plot.zoom = self._simulation, self._close_up
            card.show(self._branches.drop_vars("overlap", errors="ignore"))  # it would swell the downloads
            card.also = _simulated(self._simulation)
        self._finite.visible = self._simulation is not None
        if self._simulation is not None:
            self._finite.text = _FINITE.format(self._simulation.attrs["inputs"])
        if self._branches.delta.isnull().all():
            self.curves[-1].clear("A single unit has no other teacher, so there is no R − S.")

    def _show_points(self, simulation: xr.Dataset | None) -> None:
        self._simulation = simulation
        if self._branches is not None and self._drawn["zoom"] is not None:
            self._show_curves()
        if simulation is None:
            self._drawn["alpha"] = None  # the matrix goes back to the theory's
        else:
            self._show_matrix(simulation.isel(alpha=-1), "simulated")

    def _show_matrix(self, point: xr.Dataset, origin: str) -> None:
        self.matrix.show(point[["overlap"]])
        self.matrix.hint = f"{origin}, at α = {float(point.alpha):.5g}"

    def _cut(self, branches: xr.Dataset, committee: _Chosen) -> None:
        """The free energy and the overlap matrix at the slider's α."""
        (name, K, define), alpha, close_up = committee, self.alpha, self._close_up
        low, high = alpha_range(branches, close_up)
        self._drawn["alpha"] = alpha
        digits = 3 + max(0, math.ceil(math.log10(high / (high - low))))
        self.put(self._slider, value=alpha, label=f"α = {alpha:.{digits + 1}g}")
        for card in self.curves:
            card.plot.point_at(alpha)

        def work() -> tuple[xr.Dataset, xr.Dataset | str]:
            state = _equilibrium(committee, alpha)
            if branches.delta.isnull().all():
                return state, "A single unit has no R − S to move along."
            deltas = _deltas(branches, alpha, close_up)
            profile = committee_profile(name, K, alpha=alpha, delta=deltas, define=define)
            return state, profile.sel(lane=[close_up]) if close_up and "lane" in profile.dims else profile

        def draw(result: tuple[xr.Dataset, xr.Dataset | str]) -> None:
            state, profile = result
            self.profile.fill(profile)
            if self._simulation is None:
                self._show_matrix(
                    state, "theory" if K <= _MATRIX_UNITS else f"theory, first {_MATRIX_UNITS} units"
                )
            else:
                self._show_matrix(self._simulation.sel(alpha=alpha, method="nearest"), "simulated")

        self.compute(work, draw)

    def _aside(
        self, part: str, work: Callable[..., Any], draw: Callable[[Any], None], *subject: object
    ) -> bool:
        """Draw `work(*subject)` unless it is shown, by a job that the slider need not wait for. Say if so."""
        if self._drawn.get(part) == subject:
            return False
        if part in self._side_jobs:
            self._side_jobs[part].cancel()
        self._drawn[part], self._side_jobs[part] = (
            subject,
            self.state.work.submit(partial(work, *subject), draw),
        )
        return True

    def _show_phases(self, phases: xr.Dataset) -> None:
        self.phases.show(phases)
        self.phases.hint = f"{phases.activation} alone; ○ is second order"
        self.invalidate()

    def _show_depth(self, result: xr.Dataset | str) -> None:
        self.depth_statement.text = result if isinstance(result, str) else result.summary
        for card, name in zip(self.depth, _DEPTH_CARDS, strict=True):
            own = [name] if name.endswith("map") else [name, f"measured_{name}"]  # for the card's downloads
            card.fill("The theory does not apply." if isinstance(result, str) else result[own])


def _phases(name: str, define: str) -> xr.Dataset:
    for K in stoppable(PHASE_UNITS):  # to give way in between; the results are cached
        committee_transition(name, K, define=define)
    return committee_phases(name, define=define)


def _spectrum(name: str, define: str, K: float) -> xr.Dataset | str:
    try:
        return hermite_spectrum(name, K, define=define)
    except LanesError as error:
        return str(error)


def _propagation(name: str, define: str, weights: str, biases: str) -> xr.Dataset | str:
    weight = None if weights == "critical" else float(weights)
    try:
        return signal_propagation(name, weight_variance=weight, bias_variance=float(biases), define=define)
    except LanesError as error:
        return str(error)


def _simulated(simulation: xr.Dataset | None) -> xr.Dataset | None:
    """The points, under names that the curves do not have."""
    if simulation is None:
        return None
    points = simulation[[name for name, v in simulation.items() if set(v.dims) <= {"alpha", "lane"}]]
    return points.rename({name: f"simulated_{name}" for name in (*points.data_vars, "alpha")})


def _deltas(branches: xr.Dataset, alpha: float, close_up: bool | str) -> np.ndarray:
    """Values of R − S that reach just past the specialised minimum, however close to 0 that lies."""
    until = alpha_range(branches, close_up)[1] if close_up else 1.1 * alpha
    delta = branches.delta.sel(lane=close_up) if close_up and "lane" in branches.dims else branches.delta
    farthest = float(delta.sel(alpha=slice(until)).fillna(0).values.max(initial=0))
    reach = min(1.3 * farthest, (1 + farthest) / 2) or 0.6
    count = 24 if "lane" in branches.dims else 100
    left = count if branches.K == 2 or "lane" in branches.dims else count * 6 // 10
    return reach * np.sin(np.arange(-left, count + 1) / count * 1.2) / math.sin(1.2)


def _equilibrium(committee: _Chosen, alpha: float) -> xr.Dataset:
    """The lowest state, with its overlap matrix."""
    name, K, define = committee
    states = committee_branches(name, K, alpha=alpha, define=define).squeeze("alpha")
    state = states.isel(branch=int((states.stability == "stable").values.argmax()))
    if "overlap" in state:
        return state
    own = np.eye(int(min(K, _MATRIX_UNITS)), dtype=bool)
    return state.assign(overlap=(("student", "teacher"), np.where(own, state.R.item(), state.S.item())))


def _simulate(chosen: _Chosen, alphas: np.ndarray, energy: str, start: str) -> xr.Dataset:
    from lanes.theory.simulation import committee_simulation, default_sweeps

    name, K, define = chosen.name, int(chosen.K), chosen.define
    # Smaller than the library's defaults, so that a point arrives every second or two.
    inputs = max(200, 40 * K) if energy == "averaged" else max(60, 12 * K)
    simulate = partial(committee_simulation, name, K, energy=energy, start=start, define=define)
    points: list[xr.Dataset] = []
    for number, alpha in enumerate(alphas):
        beta = min(max(0.2, alpha * inputs * K / _MOST_EXAMPLES), 1e3)
        sweeps = min(default_sweeps(Committee.parse(name, K, define), alpha, energy) // 2, _MOST_SWEEPS)
        with stage(number, len(alphas), f"Sampling at α = {alpha:.4g}"):
            points.append(simulate(alpha=alpha, inputs=inputs, beta=beta, sweeps=sweeps, chains=3))
        publish(xr.concat(points, "alpha"))
        if stop_requested():
            break
    return xr.concat(points, "alpha")
