"""Labels as categories or classes. Each keeps its spelling, but a stray space or capital makes no new one."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from lanes.tables.columns import labels
from lanes.tables.table import MAX_NAME, Column, Table, clean_name, listed
from lanes.utils.errors import LanesError, quote


def read_categories(
    table: Table, column: Column, notes: list[str], known: Sequence[str] = (), frequent: float = math.inf
) -> tuple[tuple[str, ...], np.ndarray]:
    """Give the categories in order, in their commonest spellings, and each row's number, or -1 for a gap.

    A spelling is no stray if it is `known`, or if it differs in case and has `frequent` rows, as CO and Co.
    """
    present = ~column.missing
    places, cells = pd.factorize(np.array(labels(table, column)[present].tolist(), object))
    spellings = [clean_name(cell) for cell in cells]
    long = {
        " ".join(cell.split()) for cell, name in zip(cells, spellings, strict=True) if len(name) == MAX_NAME
    }
    if len(long) > len(set(map(clean_name, long))):
        raise LanesError(
            f"In {table.name}, column {quote(column.name)} holds texts that differ only after their first "
            f"{MAX_NAME} characters, which is all that a name keeps. Shorten them."
        )
    counts = Counter[str]()
    for spelling, count in zip(spellings, np.bincount(places), strict=True):
        counts[spelling] += count
    # Where case is all that tells the labels apart, as in the genotypes AA, Aa and aa, it is meant.
    fold = folded if len(set(map(folded, counts))) > 1 else str
    usual = {fold(spelling): spelling for spelling, _ in reversed(counts.most_common())}
    meant = {spelling: spelling if spelling in known else usual[fold(spelling)] for spelling in counts}
    for spelling, other in meant.items():
        if spelling != other and spelling.casefold() == other.casefold() and counts[spelling] >= frequent:
            meant[spelling] = spelling
            notes.append(
                f"In column {quote(column.name)}, {quote(spelling)} and {quote(other)} are both frequent, so "
                "they count as two categories. If they are one, spell them alike."
            )
    if strays := [spelling for spelling in counts if meant[spelling] != spelling]:
        notes.append(
            f"In column {quote(column.name)}, {listed(strays, 6)} counted as "
            f"{listed([meant[stray] for stray in strays], 6)}. If they differ, rename one."
        )
    names = sorted(set(meant.values()))
    with suppress(ValueError):
        names = sorted(names, key=float)
    numbers = {name: number for number, name in enumerate(names)}
    codes = np.full(len(present), -1)
    codes[present] = np.array([numbers[meant[spelling]] for spelling in spellings], int)[places]
    return tuple(names), codes


def match_categories(given: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Find each given label among the known ones, or give -1.

    A label matches by its spelling, else but for case and spaces, else by its value as a number: a program
    on the way may have turned 007 into 7.
    """
    places = np.full(len(given), -1)
    for key in (str, folded, _value):
        counts = Counter(map(key, known))
        unique = {key(name): place for place, name in enumerate(known) if counts[key(name)] == 1}
        places = np.where(places < 0, np.array([unique.get(key(name), -1) for name in given], int), places)
    return places


def folded(label: str) -> str:
    """A column of whole numbers is written with ".0" by many programs as soon as it has a gap."""
    text = "".join(unicodedata.normalize("NFKC", label).casefold().split())
    text = re.sub(r"(?<=[^\W\d])\.$", "", text)  # "Pt." is "Pt"
    return re.sub(r"^([-+]?[0-9]+)[.,]0$", r"\1", text)


def _value(label: str) -> float | str:
    with suppress(ValueError):
        if math.isfinite(value := float(label.replace(",", "."))):
            return value
    return label
