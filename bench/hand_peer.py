"""Prints MediaPipe Hands' results on a video as symtrack records. Needs the environment of mediapipe.txt."""

import json
import sys
from pathlib import Path

import cv2
from mediapipe.python.solutions.hands import Hands

from symtrack_ros.frames import Frame
from symtrack_ros.io.sources import Source

SIDES = {"Left": "right", "Right": "left"}  # it assumes a mirrored image


def main() -> None:
    with Hands() as peer:
        for index, frame in enumerate(Source(Path(sys.argv[1])).open().frames):
            assert isinstance(frame, Frame), frame
            result, (height, width, _) = (
                peer.process(cv2.cvtColor(frame.image, cv2.COLOR_BGR2RGB)),
                frame.image.shape,
            )
            hands = [
                {
                    "id": 1,
                    "side": SIDES[side.classification[0].label],
                    "state": "visible",
                    "xy": [(point.x * width - 0.5, point.y * height - 0.5) for point in points.landmark],
                }
                for points, side in zip(
                    result.multi_hand_landmarks or (), result.multi_handedness or (), strict=True
                )
            ]
            print(
                json.dumps(
                    {"format": 1, "frame": index, "stamp_ns": frame.stamp, "people": [], "hands": hands}
                )
            )


if __name__ == "__main__":
    main()
