"""The baseline of `symtrack track`, in MediaPipe's environment: decodes a video and writes JSON lines.

python bench/peer_command.py VIDEO OUTPUT pose|holistic prints the CPU time in s, without the startup.
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from mediapipe.python.solutions.holistic import Holistic
from mediapipe.python.solutions.pose import Pose

FIELDS = ("pose_landmarks", "left_hand_landmarks", "right_hand_landmarks")


def main() -> None:
    video, output, solution = sys.argv[1:]
    with {"pose": Pose, "holistic": Holistic}[solution]() as model, Path(output).open("w") as file:
        model.process(np.zeros((64, 64, 3), np.uint8))  # loads the networks
        start, capture = time.process_time(), cv2.VideoCapture(video)
        while (image := capture.read()[1]) is not None:
            result = model.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
            groups = {name: group.landmark for name in FIELDS if (group := getattr(result, name, None))}
            record = {
                name: [(p.x, p.y, p.z, p.visibility) for p in points] for name, points in groups.items()
            }
            file.write(json.dumps(record) + "\n")
        print(time.process_time() - start)


if __name__ == "__main__":
    main()
