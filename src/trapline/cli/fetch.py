"""`trapline fetch`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="cct20: Caltech Camera Traps, about 6 GB (CDLA-Permissive-1.0)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to put it (default: ./NAME)")
    parser.add_argument("--mirror", metavar="URL", help="another address that serves the same archives")


def main(args: argparse.Namespace) -> None:
    from trapline.commands.fetch import fetch

    folder = fetch(args.name, args.out, args.mirror)
    print(f"{args.name} is in {folder}. Train on it with: trapline run --data {folder}")
