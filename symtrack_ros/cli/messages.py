"""Error output of the commands."""

import sys

from symtrack_ros.errors import describe_error


def print_error(error: Exception) -> None:
    print("symtrack:", " ".join(describe_error(error).splitlines()), file=sys.stderr)
