"""`trapline compare`."""

import argparse
import json
from pathlib import Path

from trapline.cli.check import add_set
from trapline.cli.evaluate import add_rename


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models",
        nargs="*",
        metavar="MODEL",
        help="an arm, an arm's output folder, an MLflow run id or a MegaDetector or SpeciesNet file; "
        "A+B+C averages seeds. The first is the baseline. By default, the active arms",
    )
    parser.add_argument("--truth", type=Path, metavar="DIR", help="score results files on this labelled folder instead")
    parser.add_argument("--out", type=Path, metavar="FILE.html", help="the page to write (out/comparison.html)")
    parser.add_argument("--random-split", action="store_true", help="retrain the first arm on a random split by image")
    add_rename(parser)
    add_set(parser)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def main(args: argparse.Namespace) -> None:
    from trapline.commands.compare import compare
    from trapline.project.params_file import parse_settings
    from trapline.report.summary import comparison_lines

    result = compare(
        args.models,
        truth=args.truth,
        out=args.out,
        random_split=args.random_split,
        rename=dict(args.rename),
        settings=parse_settings(args.set),
    )
    print(json.dumps(result, indent=1) if args.json else "\n".join(comparison_lines(result)))
