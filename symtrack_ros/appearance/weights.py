"""Downloads the weights of the body and the hands, and prints their paths.

python -m symtrack_ros.appearance.weights [KEY=VALUE ...]
"""

import sys

from symtrack_ros.appearance.blazepose import weights as body_weights
from symtrack_ros.appearance.blazepose.variants import list_variants
from symtrack_ros.appearance.detectors import ssd
from symtrack_ros.appearance.hands import weights as hand_weights
from symtrack_ros.config import load
from symtrack_ros.errors import InputError

if __name__ == "__main__":
    try:
        settings = load(None, sys.argv[1:])
        print(ssd.fetch_weights(settings))
        for variant in list_variants(settings.appearance):
            print(body_weights.fetch_weights(settings, variant))
        print(*hand_weights.fetch_weights(settings).values(), sep="\n")
    except InputError as error:
        sys.exit(str(error))
