"""Which runs of a plan are still to train, and the jobs that train them."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from lanes.models.activations import activation
from lanes.sweeps.job import SweepJob
from lanes.sweeps.plan import Plan
from lanes.training.engines.base import Group
from lanes.training.engines.choice import choose_way, cpu_way

_MOST_RUNS = 128
_MOST_WEIGHTS = 50_000_000  # with gradients, moments and copies, about 2 GB


class Backlog:
    """`keys` holds the plan's distinct keys, sorted. Jobs are made only when asked for, so that a run waiting
    for its turn costs no more memory than its key."""

    def __init__(self, plan: Plan, engine: str, device: str, threads: int | None, local: bool) -> None:
        self._plan, self._engine, self._device = plan, engine, device
        self._threads, self._local = threads, local
        keys, first = np.unique(plan.keys, return_index=True)
        self.keys, first = keys[keys != b""], first[keys != b""]
        work = np.array([each.work if each else 0 for each in plan.configurations])
        self._work = work[first // plan.keys[0].size]
        self._finished = np.zeros(len(self.keys), bool)
        self.reopen()
        names = {name for each in plan.configurations if each for name in each.activations}
        self._functions = {name: activation(name).at(0).function for name in names}
        self.left, self.work_left = len(self.keys), float(self._work.sum())
        self._all_work = self.work_left

    def reopen(self) -> None:
        """Queue every unfinished run, whether or not a job has had it before."""
        self._claimed = self._finished.copy()
        self._queue = [number for number, each in enumerate(self._plan.configurations) if each][::-1]

    def finish(self, keys: np.ndarray) -> np.ndarray:
        """Tick these runs off. Returns the positions in `keys` of those that had not finished before."""
        places = np.searchsorted(self.keys, keys)
        new = np.flatnonzero(~self._finished[places])
        self._finished[places] = self._claimed[places] = True
        self.left -= len(new)
        self.work_left -= float(self._work[places[new]].sum())
        return new

    def scatter(self) -> None:
        """Go on in random order, so as not to train the same runs as another process at the same moment."""
        random.SystemRandom().shuffle(self._queue)

    def check_engines(self) -> dict[str, np.ndarray]:
        """Refuse an engine or device that cannot do some job now, and not hours from now.

        Gives, for each engine that takes over from the one asked for, the sorted keys of its runs.
        """
        taken_over = defaultdict(list)
        if self._local and (self._engine, self._device) != ("auto", "auto"):
            for number in self._queue:
                places = self._unclaimed(number)
                if len(places) and self._engine not in (engine := self._placement(number)[0], "auto"):
                    taken_over[engine].append(self._plan.keys[number].ravel()[places])
        return {engine: np.unique(np.concatenate(keys)) for engine, keys in taken_over.items()}

    def jobs(self, workers: int) -> Iterator[SweepJob]:
        while self._queue:
            number = self._queue.pop()
            if not len(self._unclaimed(number)):
                continue
            engine, device, most = self._placement(number, workers)
            configuration, keys = self._plan.configurations[number], self._plan.keys[number].ravel()
            assert configuration
            functions = {name: self._functions[name] for name in configuration.activations}
            while len(places := self._unclaimed(number)):
                places = np.array_split(places, math.ceil(len(places) / most))[0]
                self._claimed[np.searchsorted(self.keys, keys[places])] = True
                runs = tuple((keys[place].decode(), *self._rate_and_seed(place)) for place in places)
                yield SweepJob(
                    configuration.settings, configuration.description, functions, runs, engine, device
                )

    def _rate_and_seed(self, place: int) -> tuple[float, int]:
        rate, seed = divmod(place, len(self._plan.seeds))
        return self._plan.rates[rate], self._plan.seeds[seed]

    def _unclaimed(self, number: int) -> np.ndarray:
        """Positions among a configuration's learning rates × seeds."""
        keys = self._plan.keys[number].ravel()
        places = np.flatnonzero(keys != b"")
        return places[~self._claimed[np.searchsorted(self.keys, keys[places])]]

    def _placement(self, number: int, workers: int = 1) -> tuple[str, str, int]:
        """Engine, device and the most runs in one job. On a cluster, workers settle `auto` themselves."""
        configuration = self._plan.configurations[number]
        assert configuration
        group, engine, device = Group.of([configuration.settings]), self._engine, self._device
        most = max(1, min(_MOST_RUNS, _MOST_WEIGHTS // configuration.parameters))
        even_share = math.ceil(self.left / workers)
        if self._local:
            # Judged by all of the plan's runs, so that a resumed sweep chooses as the first did.
            runs = min(len(configuration.rates) * len(self._plan.seeds), most)
            repeats = max(1, self._all_work / (runs * configuration.work))
            way = choose_way(group.times(runs), engine, device, self._threads, repeats)
            engine, device = way.engine, way.device
        else:
            way = cpu_way(group, engine if device in ("auto", "cpu") else "torch")
            most = min(most, even_share)
        return engine, device, max(1, way.runs_in_job(group, configuration.work, most, even_share))
