"""`trapline evaluate`."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS.json", help="any detector's MegaDetector-format output")
    parser.add_argument("--truth", type=Path, required=True, metavar="DIR", help="the labelled folder")
    parser.add_argument("--threshold", type=float, help="confidence for precision, recall and missed images (0.2)")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON, by split")


def main(args: argparse.Namespace) -> None:
    from trapline.commands.evaluate import THRESHOLD, evaluate
    from trapline.progress import say
    from trapline.report.summary import assessment_lines

    assessment = evaluate(args.results, args.truth, THRESHOLD if args.threshold is None else args.threshold)
    if args.json:
        print(json.dumps(assessment.metrics, indent=1))
        for note in assessment.details["notes"]:
            say(note)
    else:
        print(*assessment_lines(assessment.details), sep="\n")
