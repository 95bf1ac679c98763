"""From a table to a data set: choosing rows, splitting them, and fitting the encoder and the scaling."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from lanes.data import encoder
from lanes.data.dataset import Data, Protocol, Sampling, Split, dealt_weights, remembered
from lanes.data.inputs import Inputs, read_inputs
from lanes.data.record import recorded
from lanes.data.relevance import useful_columns
from lanes.data.scaling import fit_scaling
from lanes.data.schema import Schema
from lanes.data.splitting import Splitter
from lanes.data.targets import choose_targets, read_targets
from lanes.tables.marks import mark_notes
from lanes.tables.table import Table, listed
from lanes.utils.errors import LanesError, checked_float, choose, quote

MIN_ROWS = 5
OOD_SIDES = ("both", "high", "low")
_KEPT_SPLITS, _KEPT_BYTES = 64, 500_000_000


def table_data(
    table: Table,
    *,
    target: str | Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    task: str | None = None,
    group: str | ArrayLike | None = None,
    time: str | None = None,
    split: str | None = None,
    ood_column: str | None = None,
    ood_share: float = 0.2,
    ood_side: str = "both",
    drop_incomplete: bool = False,
    long_tails: bool = True,
    seed: int = 0,
    y_columns: int = 0,
) -> Data:
    """The keywords are those of `lanes.make_data`. The last `y_columns` came apart from x, as y."""
    notes, seed = list(table.notes), Sampling(seed=seed).seed
    targets = list(table.columns[-y_columns:]) if y_columns else choose_targets(table, target, notes)
    read = read_inputs(table, targets, notes, inputs, group, time, split)
    schema, y = read_targets(table, targets, task, notes)
    rows = _usable_rows(table, schema.target, read, y, drop_incomplete, notes)
    read, y = read.take(rows), y[rows]
    if schema.classes:
        present, y = np.unique(y.astype(np.int64), return_inverse=True)
        schema = replace(schema, classes=tuple(schema.classes[number] for number in present))
    else:
        _refuse_total(table, rows, read, y)
    _require_varied(table.name, schema, y, "row")

    held, outer = np.zeros(len(rows), bool), None
    if ood_column is not None:
        outer = table.column(ood_column).name, choose("ood_side", ood_side, OOD_SIDES)
        held = _outer_range(table, *outer, rows, checked_float("ood_share", ood_share, 0.001, 0.9))
    splitter = read.splitter(y if schema.classes else None)
    parts = _parts(table.name, schema, y, splitter, held, seed)
    schema = with_encoder(replace(schema, missing=table.missing), read, y, parts["train"], notes)
    schema = replace(schema, split_seed=seed)
    data = encoded_data(table.name, schema, read.columns, y, splitter, parts, long_tails)

    notes += mark_notes(table, [*(table.column(column.name) for column in schema.columns), *targets])
    if inputs is None and not y_columns:
        chosen = (
            f"targets are {listed(schema.targets)}" if y.ndim > 1 else f"target is {quote(schema.target)}"
        )
        used = listed([column.name for column in schema.columns], 30)
        notes.append(f"The {chosen}, and the inputs are {used}. Choose with inputs (--inputs).")
    if splitter.description != Splitter.description:
        notes.append(
            f"The rows are split {splitter.description}. Choose with group, time or split (--split)."
        )
    if logged := [scale.name for scale in data.schema.log_scales]:
        notes.append(
            f"For their long tails, networks take {listed(logged)} by the logarithm. Set long_tails to False "
            "(--no-long-tails) to stop that."
        )
    protocol = table_protocol(len(data.train.y), schema.task.classifies)
    return replace(data, protocol=protocol, notes=tuple(dict.fromkeys(notes)), ood_column=outer)


def with_encoder(
    schema: Schema, inputs: Inputs, y: np.ndarray, train: np.ndarray, notes: list[str]
) -> Schema:
    """Give the schema its inputs, encoded as the rows at the places `train` suggest."""
    training = [column.take(train) for column in inputs.columns]
    names = [column.name for column in training]
    if not inputs.named and any(column.kind == "date" or encoder.gaps(column).all() for column in training):
        names = useful_columns(training, schema.task.ideal_outputs(y[train]), notes)
    columns = tuple(encoder.fit_column(column) for column in training if column.name in names)
    used = [column for column in inputs.columns if column.name in names]
    notes += encoder.encoding_notes(columns, used)
    units = (*schema.units, *((column.name, column.unit) for column in used if column.unit))
    return replace(schema, inputs=encoder.input_names(columns), columns=columns, units=units)


def split_by(data: Data, seed: int) -> Data:
    """Split a table's data set as that seed would have. Its inputs stay, so that networks compare."""
    if data.order is None:
        raise LanesError(
            f"data_seed is {seed}, but {quote(data.name)} already has its splits. Give its name or formula "
            "instead, or make it with lanes.make_data or lanes.read_data."
        )
    if seed == data.seed:
        return data
    most = int(np.clip(_KEPT_BYTES // (3 * data.input_bytes), 2, _KEPT_SPLITS))
    split = partial(_split_again, data, data.order, Sampling(seed=seed).seed)
    return remembered(data, "splits", seed, split, most)


def _split_again(data: Data, order: np.ndarray, seed: int) -> Data:
    y = data.joined("y")
    rows = np.concatenate([np.argsort(order), np.arange(len(order), len(y))])  # the table's order, then OOD
    splitter = data.splitter_of(*data.splits).take(rows)
    columns = [column.take(rows) for column in data.columns]
    parts = _parts(data.name, data.schema, y[rows], splitter, rows >= len(order), seed)
    training = {column.name: column.take(parts["train"]) for column in columns}
    refitted = tuple(encoder.fit_column(training[old.name], old.categories) for old in data.schema.columns)
    forgotten = replace(data.schema, input_low=(), input_high=(), split_record=None)
    schema = replace(forgotten, columns=refitted, split_seed=seed)
    again = encoded_data(data.name, schema, columns, y[rows], splitter, parts, data.long_tails)
    kept = {name: getattr(data, name) for name in ("protocol", "notes", "reading", "ood_column")}
    return replace(again, **kept, row_weights=dealt_weights(data, {k: rows[at] for k, at in parts.items()}))


def _parts(
    name: str, schema: Schema, y: np.ndarray, splitter: Splitter, held: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Give the places of each split's rows. `held` marks those of the OOD split."""
    splitter = splitter.take(inner := np.flatnonzero(~held))
    if splitter.group_count < 3:
        raise LanesError(
            f"The rows of {name} that are not held out make {splitter.group_count} group(s), but training, "
            "validation and test need one each. Give a smaller ood_share (--ood-share), or set split "
            "(--split) to random."
        )
    train, validation, test = (inner[part] for part in splitter.split(Sampling(seed=seed).stream(0)))
    _require_varied(name, schema, y[train], "row that falls to the training split")
    parts = {"train": train, "validation": validation, "test": test}
    return parts | {"ood": np.flatnonzero(held)} if held.any() else parts


def encoded_data(
    name: str,
    schema: Schema,
    columns: Sequence[encoder.ColumnValues],
    y: np.ndarray,
    splitter: Splitter,
    parts: Mapping[str, np.ndarray],
    long_tails: bool,
) -> Data:
    """Encode the columns, deal the rows to the splits, and fit the scaling to the training rows."""
    splits = Split(encoder.encode_all(schema.columns, columns), y).dealt(parts)
    rows = np.concatenate(list(parts.values()))
    inner = rows[: len(rows) - len(parts.get("ood", ()))]
    data = Data(
        name,
        fit_scaling(schema, splits["train"], long_tails),
        **splits,
        order=np.argsort(np.argsort(inner)),
        seed=schema.split_seed,
        splitter=splitter.take(rows),
        columns=tuple(column.take(rows) for column in columns),
        long_tails=long_tails,
    )
    return recorded(data)


def table_protocol(rows: int, classification: bool = False) -> Protocol:
    """The synthetic sets' protocol, with more epochs where they are short and larger batches where long.

    A classifier gets no extra epochs: on a small table it would spend them growing overconfident.
    """
    batch_size = min(256, 16 * 2 ** max(0, math.ceil(math.log2(rows / 16_000))))
    steps = math.ceil(rows / batch_size)
    epochs = 200 if classification else min(2000, max(200, 100 * round(200 / steps)))
    return Protocol(batch_size=batch_size, epochs=epochs, patience=epochs // 10)


def _usable_rows(
    table: Table, target: str, inputs: Inputs, y: np.ndarray, drop: bool, notes: list[str]
) -> np.ndarray:
    usable = ~np.isnan(y).reshape(len(y), -1).any(1)
    if not usable.all():
        first = table.rows[int(np.argmin(usable))]
        notes.append(
            f"Left out for having no target: {(~usable).sum():,} of {len(y):,} rows, the first being row "
            f"{first}."
        )
    gaps = np.array([encoder.gaps(column) for column in inputs.columns])
    # A formula that was copied down beyond the last measurement gives one value, from no inputs.
    unfilled = usable & np.minimum.accumulate(gaps[:, ::-1].all(0))[::-1]
    if unfilled.sum() > 2 and not np.ptp(y[unfilled], axis=0).any():
        notes.append(f"Left out for having no inputs, and all one target: the last {unfilled.sum():,} rows.")
        usable &= ~unfilled
    if drop and (incomplete := usable & gaps.any(0)).any():
        notes.append(f"Left out as incomplete: {incomplete.sum():,} of {len(y):,} rows.")
        usable &= ~incomplete
    if usable.sum() < MIN_ROWS:
        raise LanesError(
            f"{table.name} has {usable.sum()} usable row(s) of data for the target {quote(target)}. Give at "
            f"least {MIN_ROWS} rows, to split into training, validation and test."
        )
    return np.flatnonzero(usable)


def _refuse_total(table: Table, rows: np.ndarray, inputs: Inputs, y: np.ndarray) -> None:
    """A last row of sums that has no label would pass for data."""
    values = np.column_stack([*(column.values for column in inputs.columns if column.kind == "number"), y])
    values = np.nan_to_num(values[:, ~np.isnan(values[-1])])
    last, others = values[-1], values[:-1]
    if np.allclose(last, others.sum(0), rtol=1e-6, atol=0) and np.any(
        np.abs(last) > 2 * np.abs(others).max(0)
    ):
        raise LanesError(f"In {table.name}, row {table.rows[rows[-1]]} is the sum of those above. Remove it.")


def _require_varied(name: str, schema: Schema, targets: np.ndarray, where: str) -> None:
    for target, y in zip(schema.targets or [schema.target], targets.reshape(len(targets), -1).T, strict=True):
        if y.min() == y.max() or y.std() < 1e-150:
            value = quote(schema.classes[y[0]]) if schema.task.classifies else f"{y[0]:g}"
            raise LanesError(
                f"In {name}, the target column {quote(target)} is constant: it is {value} in every "
                f"{where}, so there is nothing to learn. Choose another target, or add rows."
            )


def _outer_range(table: Table, name: str, side: str, rows: np.ndarray, share: float) -> np.ndarray:
    """Choose the rows to hold out. Equal values stay together, so none held out lies within the rest."""
    remedy = "Choose a column of numbers as ood_column (--ood-column)"
    values = encoder.read_numbers(table, table.column(name), [], remedy).values[rows]
    ordered = np.sort(values[~np.isnan(values)])
    count = min(len(ordered) - 1, max(1, round(len(ordered) * (share / 2 if side == "both" else share))))
    low, high = (ordered[count], ordered[-count - 1]) if len(ordered) else (np.nan, np.nan)
    held = ((values < low) & (side != "high")) | ((values > high) & (side != "low"))
    if not held.any():
        raise LanesError(
            f"In {table.name}, column {quote(name)} has too many equal values to hold out its outer "
            f"{share:.0%}. Choose another ood_column (--ood-column), or a larger ood_share (--ood-share)."
        )
    if (~held).sum() < MIN_ROWS:
        raise LanesError(
            f"Holding out the outer {share:.0%} of {quote(name)} leaves {(~held).sum()} rows of "
            f"{table.name}, and {MIN_ROWS} are needed. Give a smaller ood_share (--ood-share)."
        )
    return held
