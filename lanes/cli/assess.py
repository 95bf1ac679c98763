"""`lanes assess`."""

import argparse
from typing import TYPE_CHECKING, Any

import lanes
from lanes.cli.data_options import add_data_arguments, check_output, data_settings
from lanes.cli.output import note, print_json, print_table
from lanes.cli.training_options import add_define_argument, add_engine_arguments, add_store_arguments
from lanes.utils.errors import keywords_of

if TYPE_CHECKING:
    from lanes.assessment.api import Assessment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("activation", help="a name, or a definition such as 'Swish = z*sigmoid(b*z), b = 1'")
    add("--against", nargs="+", metavar="NAME", help="rivals (default: ReLU GELU SiLU Tanh Sine)")
    add("--out", default="assessment.html", metavar="FILE", help="the report (default assessment.html)")
    add("--seeds", type=int, metavar="N", help="run seeds 0 to N-1 (default 16)")
    add("--residual", action="store_true", help="add residual networks, plain and gated; takes minutes")
    add_define_argument(parser)
    add_data_arguments(parser, many=True, sampling=False)
    add_store_arguments(parser)
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from lanes.assessment import tables

    out = check_output(args, args.out)
    args.data = data_settings(args)["data"] if args.data or args.formula else None
    found = lanes.assess(args.activation, args.against, **keywords_of(lanes.assess, vars(args)))
    if args.json:
        print_json(_document(found) | {"report": str(out)})
        return
    print(found.summary)
    for table in tables.over_suite(found.runs), tables.by_task(found.runs), tables.robustness(found.runs):
        print()
        print_table(table.to_dict("records"), left=table.columns)
    note(f"Wrote {out}")


def _document(found: "Assessment") -> dict[str, Any]:
    from lanes.assessment.tables import median_rates

    runs = found.runs

    def rows(part: Any) -> list[dict[str, Any]]:
        return part.to_dataframe().reset_index().to_dict("records")

    compared = ["verdict", "ratio", "ratio_low", "ratio_high", "p_value"]
    networks = runs[["parameters", "width", "working_rates", "diverged_share"]].assign(
        median_loss=runs["best_loss"].median("seed"),
        lr=median_rates(runs),
        lr_at_edge=runs["at_edge"].sum("seed"),
    )
    return {
        "activation": runs["activation"].item(0),
        "verdicts": found.verdicts,
        "summary": found.summary,
        "suite_version": runs.attrs["suite_version"],
        "seeds": runs.sizes["seed"],
        "runs_trained": runs["trained"].values.sum(),
        "runs_cached": (runs["status"].values != "missing").sum() - runs["trained"].values.sum(),
        "suite": rows(runs[compared]),
        "tasks": rows(runs[[f"task_{n}" for n in compared]].rename({f"task_{n}": n for n in compared})),
        "networks": rows(networks),
        "step_microseconds": runs["step_microseconds"].to_series().to_dict(),
        "residual": [] if found.residual is None else rows(found.residual[["validation_loss", "test_loss"]]),
        "method": found.method,
        "latex": found.latex,
    }
