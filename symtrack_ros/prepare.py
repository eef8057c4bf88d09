"""Downloads the weights and compiles the stages' kernels before the first start.

python -m symtrack_ros.prepare [KEY=VALUE ...]
"""

import sys

from symtrack_ros.config import load
from symtrack_ros.errors import InputError
from symtrack_ros.hands.stage import HandStage
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.tracking.stage import TrackerStage
from symtrack_ros.upper_body.stage import UpperBodyStage

if __name__ == "__main__":
    try:
        settings = load(None, sys.argv[1:])
        for stage_class in (ProposalStage, TrackerStage, UpperBodyStage):
            stage_class(settings)
        if settings.hands.enabled:
            HandStage(settings)
    except InputError as error:
        sys.exit(str(error))
