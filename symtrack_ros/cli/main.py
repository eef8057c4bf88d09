"""Tracks human poses and reports which joints are occluded."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from symtrack_ros import __version__
from symtrack_ros.cli.messages import print_error
from symtrack_ros.environment import set_library_defaults
from symtrack_ros.errors import InputError

COMMANDS = {
    "track": "track people in videos, image directories or bags, without ROS",
    "live": "start the ROS nodes, and optionally play an input as their camera",
    "evaluate": "score tracking against labels, and write a report",
    "tune": "optimize the tracker's settings on labeled clips",
    "calibrate": "fit the scores of an ONNX pose network to labeled clips",
    "bag": "convert a video, stereo pair or RGB-D recording to a bag",
    "export": "export frames with the tracked poses as labels, for correction in CVAT",
    "train-parts": "train the HOG mixture of parts on labeled images",
}
"""Each command has a module with `add_arguments(parser)` and `run(args) -> int`, imported on demand."""


def main(argv: Sequence[str] | None = None) -> int:
    set_library_defaults()
    args = _parse_arguments(sys.argv[1:] if argv is None else argv)
    logging.basicConfig(format="symtrack: %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, which closes bags and videos
    try:
        return args.run(args)
    except (InputError, OSError) as error:
        print_error(error)
        return 1
    except KeyboardInterrupt:
        return 130


def _parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="symtrack", description=__doc__)
    parser.add_argument("--version", action="version", version=f"symtrack {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = subparsers.add_parser(name, help=summary)
        if name in argv[:1]:
            module = import_module(f"symtrack_ros.cli.{name.replace('-', '_')}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)
