"""`lanes store`."""

import argparse
from typing import Any

import lanes
from lanes.cli.output import note, print_json, print_table
from lanes.cli.training_options import add_define_argument, add_store_arguments
from lanes.utils.errors import LanesError

_FILTERS = {"data": str, "model": str, "width": int, "depth": int, "epochs": int, "lr": float, "seed": int}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=("list", "compact", "delete"))
    group = parser.add_argument_group("which runs to list or delete")
    for name, kind in _FILTERS.items():
        group.add_argument(f"--{name}", type=kind, nargs="+", help=f"those with this {name}")
    add_define_argument(group)
    group.add_argument("--stale", action="store_true", help="those of an earlier numerics version")
    group.add_argument("--all", action="store_true", help="every run")
    add_store_arguments(parser, scheduler=False)


def run(args: argparse.Namespace) -> None:
    store = lanes.Store(args.store)
    chosen = {name: getattr(args, name) for name in (*_FILTERS, "define", "stale") if getattr(args, name)}
    document: dict[str, Any] = {"store": str(store.path)}
    if args.action == "delete":
        document["runs_deleted"] = store.delete(everything=args.all, **chosen)
        note(f"Deleted {document['runs_deleted']:,} runs.")
    elif args.action == "compact":
        if chosen:
            raise LanesError(f"compact takes the whole store. Leave out --{next(iter(chosen))}.")
        store.compact()
    runs = store.runs(**(chosen if args.action == "list" else {}))
    sizes = [path.stat().st_size for path in store.shards()]
    document |= {"runs": runs.sizes["run"], "shards": len(sizes), "bytes": sum(sizes)}
    document["damaged"] = [path.name for path in store.damaged]
    if args.action == "list":
        document["configurations"] = _by_model_and_width(runs)
    if args.json:
        print_json(document)
    else:
        print_table(document.get("configurations", []))
        note(f"{store.path}: {runs.sizes['run']:,} runs; {len(sizes):,} shard(s), {sum(sizes) / 1e6:.1f} MB.")


def _by_model_and_width(runs: Any) -> list[dict[str, Any]]:
    table = runs.assign(diverged=runs["status"] == "diverged").to_dataframe()
    groups = table.groupby(["data", "model", "width"], as_index=False)
    counts = groups.agg(runs=("key", "size"), diverged=("diverged", "sum"), seconds=("seconds", "sum"))
    return counts.to_dict("records")
