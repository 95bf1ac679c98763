"""Results go to standard output, as JSON or a table. Notes and progress go to standard error."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any


def note(text: str) -> None:
    print(text, file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(_plain(document), indent=2, allow_nan=False))


def print_table(rows: Sequence[Mapping[str, Any]], left: Sequence[str] = ()) -> None:
    """Rows with the same keys. A column with no value is dropped. Those in `left` are flush left."""
    import tabulate  # which is slow to import

    tabulate.MIN_PADDING = 0
    columns = {name: [_cell(_plain(row[name])) for row in rows] for name in (rows[0] if rows else ())}
    if columns := {name: cells for name, cells in columns.items() if set(cells) != {"-"}}:
        sides = ["left" if name in left else "right" for name in columns]
        print(tabulate.tabulate(columns, "keys", "plain", colalign=sides, disable_numparse=True))


def print_errors(rows: Sequence[Mapping[str, Any]], splitting: str) -> None:
    """Print the rows of `error_rows` or `accuracy_rows`, each score with its interval."""
    names = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "ood_rmse": "OOD RMSE", "accuracy": "accuracy"}
    table = []
    for row in rows:
        line = {key: row[key] for key in ("target", "predictor", "split", "rows") if key in row}
        if row.get("unit"):
            line["target"] = f"{row['target']} ({row['unit']})"
        for key in (key for key in names if key in row):
            if key == "ood_rmse":
                line["OOD rows"] = row["ood_rows"]
            line[names[key]] = f"{row[key]:.4g} ({row[key + '_low']:.3g} to {row[key + '_high']:.3g})"
        table.append(line)
    print_table(table, ("target", "predictor", "split"))
    print(f"In brackets, 95 % intervals. The rows were split {splitting}.")


def _plain(value: Any) -> Any:
    """NumPy values as Python's, and numbers that are not finite as None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
