"""`trapline stage`."""

import argparse
import os
from pathlib import Path

from trapline.errors import TraplineError, describe
from trapline.project.layout import FAILURE_VARIABLE
from trapline.stages.graph import STAGES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=STAGES)
    parser.add_argument("--arm", help="for the stages that run once for each arm")


def main(args: argparse.Namespace) -> int:
    from trapline.commands.stage import stage

    try:
        stage(args.name, args.arm)
    except (TraplineError, OSError) as error:
        if FAILURE_VARIABLE not in os.environ:
            raise
        Path(os.environ[FAILURE_VARIABLE]).write_text(describe(error), encoding="utf-8")
        return 2
    return 0
