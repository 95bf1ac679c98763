"""Data sets by name."""

import threading
from contextlib import nullcontext

from cachetools import LRUCache, cached

from lanes.data.dataset import Data, Sampling, Source
from lanes.data.sets import picture_files, pictures, plane, real
from lanes.data.sets.folder import data_folder
from lanes.data.sets.synthetic import TARGETS
from lanes.data.sets.typed import formula_source
from lanes.declarations.kinds import Interval
from lanes.utils.errors import LanesError, choose, quote
from lanes.utils.values import plain

SOURCES: dict[str, Source] = {
    source.name: source
    for source in (*(target.source for target in TARGETS), *plane.SOURCES, pictures.SOURCE, *real.SOURCES)
}
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".xlsx", ".xlsm", ".xls", ".ods")
FILE_SUFFIXES = TABLE_SUFFIXES + picture_files.SUFFIXES
CACHED_SETS = 12
CACHED_BYTES = 1_500_000_000  # the paper's four real sets take 1.2 GB

_DOWNLOADS = {name: threading.Lock() for name, source in SOURCES.items() if source.download_mb}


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
    if name.lower().endswith(FILE_SUFFIXES):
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
    """A built-in data set, or samples of a formula.

    Parameters
    ----------
    name
        A data set's name, or a formula such as `y = sin(x1)*x2^2`.
    samples
        Training, validation and test samples together; of a real set, a random part. None leaves it to the
        set.
    noise
        The standard deviation of Gaussian noise on the target, as a share of the target's own. For classes in
        the plane it moves the points, as a share of their spread.
    range, ood_range
        (low, high) of every input, in and out of distribution. Only for synthetic sets and formulas.
    seed
        Decides the samples and their split.

    Returns
    -------
    Data
        Its splits. The value is cached and shared, so leave its arrays unchanged.
    """
    source, sampling = find_source(name), Sampling(samples, noise, range, ood_range, seed)
    source.check(sampling)
    # Two threads must not fetch the same files, but a download should not hold up other data sets.
    with _DOWNLOADS.get(source.name, nullcontext()):
        return _loaded(source, sampling)


def _room(data: Data) -> int:
    """A small set takes up its share of the cache, which bounds their number. A huge one fits alone."""
    return min(max(data.input_bytes, CACHED_BYTES // CACHED_SETS), CACHED_BYTES)


@cached(
    LRUCache(CACHED_BYTES, _room),
    key=lambda source, sampling: (source.name, sampling, data_folder() if source.download_mb else None),
    lock=threading.Lock(),
)
def _loaded(source: Source, sampling: Sampling) -> Data:
    return source.load(sampling)
