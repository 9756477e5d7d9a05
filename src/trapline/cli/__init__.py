"""The command line. Each command is a module here with `add_arguments` and `main`, imported only when it is used."""

import argparse
import atexit
import gc
import importlib
import io
import sys
from collections.abc import Sequence

from trapline import __version__
from trapline.errors import TraplineError, describe

COMMANDS = {
    "run": "train, evaluate and register a detector, in the current folder",
    "predict": "find animals in a folder of photos",
    "engine": "build, check and time a TensorRT engine on this GPU",
    "check": "validate a labelled folder",
    "split": "assign a labelled folder's images to train, cis and trans",
    "evaluate": "score any detector's MegaDetector-format results",
    "compare": "set arms, runs or results files side by side",
    "promote": "make a model version the champion, or the edge model",
    "rollback": "bring back the champion, or the edge model, before this one",
    "ui": "open MLflow on this machine",
    "fetch": "download a public data set",
    "cluster": "submit, schedule and follow retraining on Kubeflow",
    "stage": "run one stage, as dvc.yaml does",
}
_DEVICE_INSTALL = "A device's install predicts from exports on its own disk. For the rest, install without --no-deps."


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
    atexit.register(gc.freeze)  # Or Python takes seconds to collect torch before it exits.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows pipe can't encode every species name.
            stream.reconfigure(errors="backslashreplace")
    try:
        args = build_parser(argv[0] if argv else None).parse_args(argv)
        return int(args.main(args) or 0)
    except (TraplineError, OSError) as error:
        print(f"trapline: {describe(error)}", file=sys.stderr)
    except ModuleNotFoundError as error:
        print(f"trapline: this needs {error.name}, which is not installed. {_DEVICE_INSTALL}", file=sys.stderr)
    except KeyboardInterrupt:
        print("trapline: stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    return 2
