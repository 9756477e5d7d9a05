"""The command line. Each command is a module here with `add_arguments` and `main`, imported only when it is used."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from trapline import __version__
from trapline.errors import TraplineError, describe

COMMANDS = {
    "run": "train, evaluate and register a detector, in the current folder",
    "predict": "find animals in a folder of photos",
    "check": "validate a labelled folder",
    "split": "assign a labelled folder's images to train, cis and trans",
    "evaluate": "score any detector's MegaDetector-format results",
    "compare": "set arms, runs or results files side by side",
    "promote": "make a model version the champion",
    "rollback": "bring back the champion before this one",
    "ui": "open MLflow on this machine",
    "fetch": "download a public data set",
    "cluster": "submit, schedule and follow retraining on Kubeflow",
    "stage": "run one stage, as dvc.yaml does",
}


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="trapline", description="Train camera-trap detectors that work on cameras they have never seen."
    )
    parser.add_argument("--version", action="version", version=f"trapline {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            module = importlib.import_module(f"trapline.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows pipe can't encode every species name.
            stream.reconfigure(errors="backslashreplace")
    args = build_parser(argv[0] if argv else None).parse_args(argv)
    try:
        return int(args.main(args) or 0)
    except (TraplineError, OSError) as error:
        print(f"trapline: {describe(error)}", file=sys.stderr)
    except KeyboardInterrupt:
        print("trapline: stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    return 2
