"""What the Theory tab works out about a committee machine. All of it runs in jobs."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from lanes.explorer.hosting.jobs import publish
from lanes.plots.theory.committee import alpha_range
from lanes.theory.branches import committee_branches
from lanes.theory.committee import Committee
from lanes.theory.profile import committee_profile
from lanes.theory.transition import PHASE_UNITS, committee_phases, committee_transition
from lanes.utils.errors import LanesError
from lanes.utils.watching import checkpoint, stage, stop_requested, stoppable

MATRIX_UNITS = 12
_MOST_EXAMPLES = 6000
_MOST_SWEEPS = 5000


class Machine(NamedTuple):
    """A committee machine of K units. `name` is one activation, or two with a hyphen between."""

    name: str
    K: float
    define: str

    def solve(self) -> tuple[str, xr.Dataset | None]:
        """Return a statement on the transition, and the curves if the theory applies."""
        statement = ""
        try:
            statement = committee_transition(self.name, self.K, define=self.define).statement
            checkpoint()
            return statement, committee_branches(self.name, self.K, define=self.define)
        except LanesError as error:  # a typed function may have no Gaussian average
            return statement or str(error), None

    def equilibrium(self, alpha: float) -> xr.Dataset:
        """Return the lowest state, with its overlap matrix."""
        states = committee_branches(self.name, self.K, alpha=alpha, define=self.define).squeeze("alpha")
        state = states.isel(branch=int((states.stability == "stable").values.argmax()))
        if "overlap" in state:
            return state
        own = np.eye(int(min(self.K, MATRIX_UNITS)), dtype=bool)
        return state.assign(overlap=(("student", "teacher"), np.where(own, state.R.item(), state.S.item())))

    def profile(self, branches: xr.Dataset, alpha: float, close_up: bool | str) -> xr.Dataset | str:
        """Return the free energy along R − S, or the reason why there is none."""
        if branches.delta.isnull().all():
            return "A single unit has no R − S to move along."
        deltas = _deltas(branches, alpha, close_up)
        profile = committee_profile(self.name, self.K, alpha=alpha, delta=deltas, define=self.define)
        return profile.sel(lane=[close_up]) if close_up and "lane" in profile.dims else profile

    def simulate(self, alphas: np.ndarray, energy: str, start: str) -> xr.Dataset:
        """Sample a finite network at each α, and publish the points as they come."""
        from lanes.theory.simulation import committee_simulation, default_sweeps

        name, K, define = self.name, int(self.K), self.define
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


def phase_diagram(name: str, define: str) -> xr.Dataset:
    for K in stoppable(PHASE_UNITS):  # to give way in between; the results are cached
        committee_transition(name, K, define=define)
    return committee_phases(name, define=define)


def _deltas(branches: xr.Dataset, alpha: float, close_up: bool | str) -> np.ndarray:
    """Values of R − S that reach just past the specialised minimum, however close to 0 that lies."""
    until = alpha_range(branches, close_up)[1] if close_up else 1.1 * alpha
    delta = branches.delta.sel(lane=close_up) if close_up and "lane" in branches.dims else branches.delta
    farthest = float(delta.sel(alpha=slice(until)).fillna(0).values.max(initial=0))
    reach = min(1.3 * farthest, (1 + farthest) / 2) or 0.6
    count = 24 if "lane" in branches.dims else 100
    left = count if branches.K == 2 or "lane" in branches.dims else count * 6 // 10
    return reach * np.sin(np.arange(-left, count + 1) / count * 1.2) / math.sin(1.2)
