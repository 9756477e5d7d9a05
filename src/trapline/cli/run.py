"""`trapline run`."""

import argparse
import gc
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="labelled images to take in; never altered")
    parser.add_argument("--arm", action="append", default=[], metavar="NAME", help="an arm to run; may be repeated")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change params.yaml")
    parser.add_argument("--quick", action="store_true", help="try the whole pipeline on a few images; never promotes")
    parser.add_argument("--prepare", action="store_true", help="take the data in and pin its cameras, but don't train")


def main(args: argparse.Namespace) -> None:
    gc.set_threshold(100_000)  # This process only imports and parses; the stages have their own.
    from trapline.commands.run import run
    from trapline.project.params_file import parse_settings

    run(args.data, args.arm, parse_settings(args.set), quick=args.quick, prepare=args.prepare)
