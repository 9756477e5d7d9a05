"""`trapline split`."""

import argparse
from pathlib import Path

from trapline.cli.check import add_reading_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the CSV file to write")
    parser.add_argument("--cameras", type=Path, metavar="FILE", help="pinned roles (default: ./cameras.csv, if any)")


def main(args: argparse.Namespace) -> None:
    from trapline.commands.split import split
    from trapline.project.params_file import parse_settings

    table = split(args.folder, args.out, parse_settings(args.set), args.cameras, args.labels_only)
    print(f"Wrote the split of {len(table):,} images to {args.out}.")
