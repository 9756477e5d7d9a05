"""`trapline promote`."""

import argparse

from trapline.registry.aliases import ALIASES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("version", nargs="?", metavar="VERSION", help="its number (default: the newest challenger)")
    add_record_arguments(parser)


def add_record_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--alias", choices=ALIASES, help="default: the one that VERSION challenged for, else champion")
    parser.add_argument("--reason", metavar="TEXT", help="kept with the record of the change")
    parser.add_argument("--name", help="the registered model, when not in its project folder")


def main(args: argparse.Namespace) -> None:
    from trapline.commands.promote import promote

    print(promote(args.version, args.reason, args.name, alias=args.alias))
