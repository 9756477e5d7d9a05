"""`trapline rollback`."""

import argparse

from trapline.cli.promote import add_record_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_record_arguments(parser)


def main(args: argparse.Namespace) -> None:
    from trapline.commands.rollback import rollback

    print(rollback(args.reason, args.name, alias=args.alias))
