"""`trapline evaluate`."""

import argparse
import json
from pathlib import Path

from trapline.cli.check import add_set


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS.json", help="in MegaDetector's or SpeciesNet's format")
    parser.add_argument("--truth", type=Path, required=True, metavar="DIR", help="the labelled folder")
    parser.add_argument("--threshold", type=float, help="confidence for precision, recall and missed images (0.2)")
    add_rename(parser)
    add_set(parser)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON, by split")


def add_rename(parser: argparse.ArgumentParser) -> None:
    def pair(text: str) -> tuple[str, str]:
        theirs, _, ours = text.partition("=")
        if not (theirs.strip() and ours.strip()):
            raise argparse.ArgumentTypeError(f"'{text}' is not two names. Write it as \"domestic cat=cat\"")
        return theirs, ours

    about = "count a results file's species as one of the labels'; may be repeated"
    parser.add_argument("--rename", type=pair, action="append", default=[], metavar="THEIRS=OURS", help=about)


def main(args: argparse.Namespace) -> None:
    from trapline.commands.evaluate import THRESHOLD, evaluate
    from trapline.progress import say
    from trapline.project.params_file import parse_settings
    from trapline.report.summary import assessment_lines

    threshold = THRESHOLD if args.threshold is None else args.threshold
    assessment = evaluate(
        args.results, args.truth, threshold, rename=dict(args.rename), settings=parse_settings(args.set)
    )
    if args.json:
        print(json.dumps(assessment.metrics, indent=1))
        for note in assessment.details["notes"]:
            say(note)
    else:
        print(*assessment_lines(assessment.details), sep="\n")
