"""`trapline check`."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print everything that was found, as JSON")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder of images and their labels")
    add_set(parser)
    parser.add_argument("--labels-only", action="store_true", help="open no image; unreadable ones go unnoticed")


def add_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a parameter, for this once")


def main(args: argparse.Namespace) -> int:
    from trapline.commands.check import check
    from trapline.data.findings import describe_validation
    from trapline.project.params_file import parse_settings

    report = check(args.folder, parse_settings(args.set), args.labels_only)
    print(json.dumps(report, indent=1) if args.json else describe_validation(report))
    return 0 if report["trainable"] else 1
