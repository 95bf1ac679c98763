"""Data sets by name."""

import threading
from collections.abc import Hashable
from contextlib import nullcontext

from lanes.data.dataset import Data, Sampling, Source
from lanes.data.sets import plane, real
from lanes.data.sets.folder import data_folder
from lanes.data.sets.synthetic import TARGETS
from lanes.data.sets.typed import formula_source
from lanes.declarations.kinds import Interval
from lanes.errors import LanesError, choose, plain, quote

SOURCES: dict[str, Source] = {
    source.name: source for source in (*(target.source for target in TARGETS), *plane.SOURCES, *real.SOURCES)
}
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".xlsx", ".xlsm", ".xls", ".ods")
CACHED_SETS = 12
CACHED_BYTES = 1_500_000_000  # the paper's four real sets take 1.2 GB

_DOWNLOADS = {name: threading.Lock() for name, source in SOURCES.items() if source.download_mb}
_cache: dict[Hashable, Data] = {}
_cache_lock = threading.Lock()


def is_formula(name: str) -> bool:
    """No data set's name has any of these signs, and a formula's canonical form always has the first."""
    return any(sign in name for sign in "=(+*^")


def find_source(name: str) -> Source:
    """The data set of that name or formula. A name is never a path, so it can be a visitor's text."""
    name = plain(name)
    if not isinstance(name, str):
        raise LanesError(
            f"The data is a {type(name).__name__}. Give a data set's name, a formula, or what "
            "lanes.read_data makes of a file and lanes.make_data of arrays or a DataFrame."
        )
    if name.lower().endswith(TABLE_SUFFIXES):
        raise LanesError(f"{quote(name)} is no data set's name. To use a file, load it with lanes.read_data.")
    if is_formula(name):
        return formula_source(name)
    return _BY_SPELLING.get(_letters(name)) or SOURCES[choose("data set", name, SOURCES)]


def _letters(name: str) -> str:
    """FashionMNIST and CIFAR-10 are the papers' spellings."""
    return name.lower().replace("-", "").replace("_", "").replace(" ", "")


_BY_SPELLING = {_letters(name): source for name, source in SOURCES.items()}


def load_data(
    name: str,
    *,
    samples: int | None = None,
    noise: float = 0.0,
    range: Interval | None = None,
    ood_range: Interval | None = None,
    seed: int = 0,
) -> Data:
    """A named data set, or a formula such as `y = sin(x1)*x2^2`.

    `samples` counts training, validation and test samples together.
    """
    source, sampling = find_source(name), Sampling(samples, noise, range, ood_range, seed)
    source.check(sampling)
    key = source.name, sampling, data_folder() if source.download_mb else None
    # Two threads must not fetch the same files, but a download should not hold up other data sets.
    with _DOWNLOADS.get(source.name, nullcontext()):
        return _remember(key, _cache.get(key) or source.load(sampling))


def _remember(key: Hashable, data: Data) -> Data:
    """Keep the data sets used last, up to a number and a size."""
    with _cache_lock:
        if key in _cache:
            data = _cache[key] = _cache.pop(key)
            return data
        _cache[key] = data
        while len(_cache) > CACHED_SETS or (
            len(_cache) > 1 and sum(map(_size, _cache.values())) > CACHED_BYTES
        ):
            del _cache[next(iter(_cache))]
    return data


def _size(data: Data) -> int:
    return sum(split.x.nbytes for split in data.splits.values())
