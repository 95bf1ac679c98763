"""From settings, some of them lists, to every combination and the dimensions that label them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lanes.data.dataset import Data
from lanes.data.preparation import split_by
from lanes.declarations.settings import SETTINGS
from lanes.models.network import MAX_PARAMETERS, told_apart
from lanes.sweeps.comparison.significance import default_seeds
from lanes.sweeps.labels import dimension_name, labels, values_of
from lanes.sweeps.running.plan import Configuration, Plan, check_size, checked_rates
from lanes.sweeps.store.keys import DATA_SETTINGS
from lanes.training.settings import Settings, checked_seeds, sized_settings
from lanes.utils.errors import LanesError, checked_int, choose, quote
from lanes.utils.values import plain

_AXES = tuple(each for name in SETTINGS for each in ((name, "parameters") if name == "width" else (name,)))
_AS_GIVEN = "width", "depth", "parameters"  # a hand-built network's settings have its own size


@dataclass(frozen=True)
class Grid:
    """`dimensions` maps each swept setting's dimension to its labels; the plan's configurations run through
    them in C order. `fixed` labels the other settings that were given, and `skipped` says why some
    combinations have no runs."""

    plan: Plan
    dimensions: dict[str, np.ndarray]
    fixed: dict[str, Any]
    skipped: tuple[str, ...]


def make_grid(
    given: Mapping[str, Any],
    lr: float | Iterable[float] | None,
    seeds: int | Iterable[int] | None,
    resplit: bool,
) -> Grid:
    """A combination that cannot be trained is skipped. A value that fits in no combination is an error."""
    if "seed" in given:
        raise LanesError(f"sweep takes seeds, not seed. Give seeds={quote(given['seed'])} as a list.")
    given = {choose("setting", name, _AXES): value for name, value in given.items()}
    given = {name: value for name, value in given.items() if name != "parameters" or value is not None}
    listed = {name: values_of(name, given[name]) for name in _AXES if name in given}
    axes = {name: values for name, values in listed.items() if values is not None}
    single = {name: plain(given[name]) for name in listed if name not in axes}
    if "data_seed" in given:  # 0 is then a seed like the others, and no longer stands for a table's own split
        single |= {"data": _at_seed_zero(single["data"])} if "data" in single else {}
        axes |= {"data": list(map(_at_seed_zero, axes["data"]))} if "data" in axes else {}
    swept_rates, places = values_of("lr", lr), math.prod(map(len, axes.values()))
    seeds = checked_seeds(default_seeds(places - 1) if seeds is None else seeds)
    rates = None if lr is None else checked_rates(swept_rates or [plain(lr)])
    check_size(places * len(rates or [0]) * len(seeds))

    outcomes, spellings = _combinations(single, axes, rates)
    dimensions = {}
    for axis, (name, values) in enumerate(axes.items()):
        distinct: dict[object, tuple[int, Any]] = {}
        for number, value in enumerate(values):
            if (settings := next(filter(None, spellings.take([number], axis).flat), None)) is None:
                raise outcomes.take([number], axis).flat[0]
            value = plain(value) if name in _AS_GIVEN else getattr(settings, name)
            # A value given twice, perhaps in two spellings, is swept once.
            distinct.setdefault(value if isinstance(value, Data | tuple) else repr(value), (number, value))
        kept, spelt = zip(*distinct.values(), strict=True)
        outcomes, spellings = outcomes.take(kept, axis), spellings.take(kept, axis)
        dimensions[dimension_name(name)] = _distinct(labels(spelt))
    if not axes and isinstance(outcomes.item(), LanesError):
        raise outcomes.item()
    plan = Plan([each if isinstance(each, Configuration) else None for each in outcomes.flat], seeds, resplit)
    named = dict.fromkeys(["data", "model", "width", *single])
    fixed = _fixed(plan, [name for name in named if name not in (*axes, "parameters")])
    if "parameters" in single:
        fixed[dimension_name("parameters")] = single["parameters"]
    if lr is not None and swept_rates is None:
        fixed["lr"] = plan.rates[0]
    skipped = dict.fromkeys(str(each) for each in outcomes.flat if isinstance(each, LanesError))
    return Grid(plan, dimensions, fixed, tuple(skipped))


def _at_seed_zero(data: Any) -> Any:
    if isinstance(data, Settings):
        return replace(data, data=_at_seed_zero(data.data))
    return split_by(data, 0) if isinstance(data, Data) and data.seed else data


def _combinations(
    single: Mapping[str, Any], axes: Mapping[str, Sequence[Any]], rates: Sequence[float] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Give, over the axes, each combination's configuration and settings, or else its error and None."""
    outcomes, spellings = (np.full(list(map(len, axes.values())), None) for _ in range(2))
    fingerprints: dict[str, str] = {}
    unloadable: dict[Any, LanesError] = {}
    of_data = [axis for axis, name in enumerate(axes) if name in DATA_SETTINGS]
    # In this order each data set is loaded once.
    for place in sorted(np.ndindex(outcomes.shape), key=lambda place: [place[axis] for axis in of_data]):
        chosen = {name: axes[name][number] for name, number in zip(axes, place, strict=True)}
        try:
            settings = _settings({**single, **chosen}, unloadable)
            outcomes[place], spellings[place] = Configuration.of(settings, rates, fingerprints), settings
        except LanesError as error:
            outcomes[place] = error.with_traceback(None)
    return outcomes, spellings


def _settings(values: dict[str, Any], unloadable: dict[Any, LanesError]) -> Settings:
    if isinstance(recipe := values.get("data"), Settings):  # a data set that brings its own sampling
        values = {name: getattr(recipe, name) for name in DATA_SETTINGS} | values | {"data": recipe.data}
    if "parameters" not in values:
        return _loaded(Settings(**values), unloadable)
    parameters = checked_int("parameters", values.pop("parameters"), 1, MAX_PARAMETERS)
    _loaded(Settings(**{name: values[name] for name in DATA_SETTINGS & values.keys()}), unloadable)
    return sized_settings(values, parameters)


def _loaded(settings: Settings, unloadable: dict[Any, LanesError]) -> Settings:
    """Load the data, trying only once what fails: that may be a download that times out."""
    recipe = settings.data, settings.samples, settings.noise, settings.range, settings.ood_range
    if recipe not in unloadable:
        try:
            settings.load_data()
            return settings
        except LanesError as error:
            unloadable[recipe] = error
    raise unloadable[recipe]


def _distinct(names: np.ndarray) -> np.ndarray:
    """Two tables may have one name. The second becomes `name#2`."""
    return names if len(set(names.tolist())) == len(names) else np.array(told_apart(map(str, names)))


def _fixed(plan: Plan, names: Iterable[str]) -> dict[str, Any]:
    """The label of each of these settings on which all configurations agree."""
    fixed = {}
    for name in names:
        values = {getattr(each.settings, name) for each in plan.configurations if each}
        if len(values) == 1:
            fixed[dimension_name(name)] = labels(list(values))[0]
    return fixed
