"""`python -m symtrack_ros.nodes EXECUTABLE [--ros-args ...]`"""

import sys

from symtrack_ros.nodes.graph import NODES_BY_EXECUTABLE
from symtrack_ros.nodes.main import main

if len(sys.argv) < 2 or sys.argv[1] not in NODES_BY_EXECUTABLE:
    sys.exit(f"usage: python -m symtrack_ros.nodes {{{','.join(NODES_BY_EXECUTABLE)}}} [--ros-args ...]")
main(sys.argv[1], sys.argv[2:])
