"""`lanes doctor`."""

import argparse

import lanes
from lanes.cli.output import note, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none of its own."""


def run(args: argparse.Namespace) -> None:
    report = lanes.run_doctor(progress=lambda what: note(f"Trying {what}…"))
    if args.json:
        print_json(report)
        return
    print("Versions")
    for name, version in report["versions"].items():
        print(f"  {name:16}{version or 'none'}")
    for title in ("devices", "engines"):
        print(f"\n{title.capitalize()}")
        for row in report[title]:
            name = f"{row['engine']} on {row['device']}" if "engine" in row else row["device"]
            print(f"  {name:16}{'works' if row['works'] else 'no':7}{row['detail']}")
    print("\n" + ("\n".join(report["advice"]) or "There is nothing to install."))
