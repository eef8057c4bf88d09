"""Downloads the demo's clip of two people: `python -m symtrack_ros.io.video.sample_clip DIRECTORY`.

It is from Sports2D by David Pagnon (BSD-3-Clause).
"""

import sys
from pathlib import Path

from symtrack_ros.errors import InputError
from symtrack_ros.inference.download import read_wheel_members, save_verified_file

WHEEL, MEMBER = "sports2d==0.8.34", "Sports2D/Demo/demo.mp4"
CLIP_SHA256 = "d9a66417185647b112304b57093f0c180f37a768e6a14daca75ca541f3b78039"

if __name__ == "__main__":
    try:
        save_verified_file(
            read_wheel_members(WHEEL, [MEMBER])[MEMBER], CLIP_SHA256, Path(sys.argv[1], "demo.mp4")
        )
    except InputError as error:
        sys.exit(str(error))
