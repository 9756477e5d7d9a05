"""`trapline stage`."""

import argparse
import os

from trapline.project.worker import VARIABLE, hand_over
from trapline.stages.graph import STAGES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=STAGES)
    parser.add_argument("--arm", help="for the stages that run once for each arm")


def main(args: argparse.Namespace) -> int:
    if VARIABLE in os.environ:
        return 0 if hand_over(args.name, args.arm) else 2
    from trapline.commands.stage import stage

    stage(args.name, args.arm)
    return 0
