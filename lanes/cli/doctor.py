"""`lanes doctor`."""

import argparse

from lanes.cli.output import add_json_flag, note, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)


def run(args: argparse.Namespace) -> None:
    from lanes.training.doctor import run_doctor

    report = run_doctor(progress=lambda what: note(f"Trying {what}…"))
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
