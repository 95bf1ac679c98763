"""Which columns of a table are its targets, and whether they hold values or classes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lanes.data.categories import read_categories
from lanes.data.encoder import read_numbers
from lanes.data.missing_codes import without_codes
from lanes.data.roles import is_identifier, is_remarks, names_classes, names_people
from lanes.data.schema import Schema
from lanes.tables.columns import numbers, require_computed
from lanes.tables.table import Column, Table
from lanes.utils.errors import LanesError, checked_int, choose, quote
from lanes.utils.values import as_list

TASKS = ("regression", "classification")
MAX_CLASSES = MAX_TARGETS = 1000


def choose_targets(table: Table, names: str | Sequence[str] | None, notes: list[str]) -> list[Column]:
    if names is None:
        target, guesses = likely_target(table, seen=False)
        notes += guesses
        return [target]
    targets = list(dict.fromkeys(table.column(name) for name in as_list(names)))
    checked_int("The number of targets", len(targets), 1, MAX_TARGETS)
    return targets


def likely_target(table: Table, seen: bool = True) -> tuple[Column, list[str]]:
    """Give the last visible column that holds measurements, and a note on those passed over.

    A constant or mostly empty column is passed over only if the guess is `seen`, as in the page. A script
    should rather be refused than predict another column than it did yesterday.
    """
    passed: list[str] = []
    for column in (column for column in reversed(table.columns) if not column.hidden):
        if not (fault := _fault_as_target(table, column, seen)):
            note = f"Not taken for the target: {'; '.join(passed[:5])}. Choose with target (--target)."
            return column, [note] * bool(passed)
        passed.append(f"{quote(column.name, 40)}, which {fault}")
    return table.default_target, []


def _fault_as_target(table: Table, column: Column, seen: bool) -> str:
    if column.uncomputed:  # the error that follows says how to mend it
        return ""
    if is_remarks(column):
        return "seems to hold remarks"
    if seen and column.missing.mean() > 0.5:
        return "is mostly empty"
    if seen and column.levels == 1:
        return "is constant"
    if names_people(column):
        return "seems to say who measured"
    if column.kind == "date":
        return "holds dates"
    return "seems to be an identifier" if is_identifier(table, column) and not column.categorical else ""


def read_targets(
    table: Table, targets: Sequence[Column], task: str | None, notes: list[str]
) -> tuple[Schema, np.ndarray]:
    """Give a schema with no inputs yet, and each row's values or class number. A missing one is NaN."""
    task = None if task is None else choose("task", task, TASKS)
    for target in targets:
        require_values(table, replace(target, categorical=True) if task == "classification" else target)
    if len(targets) > 1 and task == "classification":
        raise LanesError(
            f"There are {len(targets)} targets, but classification takes one. Choose one of them."
        )
    names, targets = [c.name for c in targets], [_without_negative_codes(table, c, notes) for c in targets]
    if len(targets) == 1 and (task or _inferred_task(table, targets[0], notes)) == "classification":
        # Where classes were asked for, "-" or "none" is one of them.
        classes, y = _classes(table, replace(targets[0], categorical=True) if task else targets[0], notes)
        return target_schema(names, classes), y
    remedy = "Several targets must all be numbers" if targets[1:] else "Correct it, or choose another target"
    read = [read_numbers(table, target, notes, remedy) for target in targets]
    units = tuple((column.name, column.unit) for column in read if column.unit)
    y = np.column_stack([column.values for column in read]) if read[1:] else read[0].values
    return replace(target_schema(names), units=units), y


def _without_negative_codes(table: Table, target: Column, notes: list[str]) -> Column:
    """-999 is no class, and must not sway the guess of the task. 99 may well be a class."""
    if target.kind == "number" and table.guesses_codes:
        with suppress(LanesError):  # its faults are reported once the task is known
            if np.nanmin(values := numbers(table, target)) < 0:
                coded = np.isnan(without_codes(target.name, values, notes))
                return target.emptied(coded) if coded.sum() > target.missing.sum() else target
    return target


def target_schema(names: Sequence[str], classes: Sequence[str] = ()) -> Schema:
    schema, count = Schema((), ", ".join(names), tuple(classes)), len(names)
    if count == 1:
        return schema
    return replace(schema, targets=tuple(names), target_shifts=(0.0,) * count, target_scales=(1.0,) * count)


def require_values(table: Table, column: Column) -> None:
    require_computed(table, column)
    if column.missing.all():
        hints = "".join(f" {note}" for note in table.notes if "out of place" in note)
        raise LanesError(f"In {table.name}, column {quote(column.name)} is empty. Choose another.{hints}")


def _inferred_task(table: Table, target: Column, notes: list[str]) -> str:
    """Text gives classes. So do whole numbers, if there are two, or a few that count from 0 or 1."""
    if target.kind in ("text", "boolean") or target.categorical:
        return "classification"
    remedy = "Correct it, or if the column holds classes, set task (--task) to classification"
    values = numbers(table, target, remedy)[~target.missing]
    levels = np.unique(values)
    whole = target.kind == "number" and not np.any(levels % 1)
    if not (whole and 2 <= len(levels) <= min(len(values) / 3, MAX_CLASSES)):
        return "regression"
    counted = len(levels) <= 10 and levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    task, other = TASKS[::-1] if len(levels) == 2 or counted or names_classes(target) else TASKS
    if task == "classification" or len(levels) <= 30:
        notes.append(
            f"Column {quote(target.name)} holds {len(levels)} different whole numbers, and was taken for "
            f"{task}. If that is wrong, set task (--task) to {other}."
        )
    return task


def _classes(table: Table, target: Column, notes: list[str]) -> tuple[tuple[str, ...], np.ndarray]:
    names, y = read_categories(table, target, notes)
    counts = np.bincount(y[y >= 0])
    if len(names) > max(2, min(MAX_CLASSES, counts.sum() // 2)):
        raise LanesError(
            f"In {table.name}, column {quote(target.name)} has {len(names):,} different values in "
            f"{counts.sum():,} rows, such as {quote(names[y[y >= 0][0]])}. There can be at most "
            f"{MAX_CLASSES} classes, with two rows each on average. Choose another target, or for "
            "regression make it plain numbers."
        )
    if counts.min() == 1:
        row = table.rows[int(np.argmax(y == counts.argmin()))]
        notes.append(f"Class {quote(names[counts.argmin()])} occurs only in row {row}.")
    return names, np.where(y < 0, np.nan, y)
