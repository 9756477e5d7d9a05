"""`trapline engine`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        nargs="?",
        metavar="MODEL",
        help="an export, a folder of them, or models:/NAME@ALIAS (default: the champion)",
    )


def main(args: argparse.Namespace) -> None:
    from trapline.commands.engine import engine

    print(engine(args.model))
