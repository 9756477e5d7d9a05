"""`trapline promote`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("version", nargs="?", metavar="VERSION", help="its number (default: the newest challenger)")
    add_record_arguments(parser)


def add_record_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reason", metavar="TEXT", help="kept with the record of the change")
    parser.add_argument("--name", help="the registered model, when not in its project folder")


def main(args: argparse.Namespace) -> None:
    from trapline.commands.promote import promote

    print(promote(args.version, args.reason, args.name))
