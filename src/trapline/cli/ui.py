"""`trapline ui`."""

import argparse
import signal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=5000, help="on 127.0.0.1 (default: 5000)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def main(args: argparse.Namespace) -> None:
    from trapline.commands.ui import ui

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server stops with this process.
    ui(args.port, browser=not args.no_browser)
