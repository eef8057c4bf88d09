"""Times a system on a clip. As a script, in MediaPipe's environment, it prints MediaPipe's ms per frame."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import scenes

from symtrack_ros.frames import Frame
from symtrack_ros.io.sources import Source

WARM_UP_FRAMES = 15
RIG_FILES = ("left.mp4", "right.mp4", "depth.mkv", "left.yaml", "right.yaml")


def load_frames(clip_spec: str) -> list[Frame]:
    """`clip_spec` is a video or a .jpg to pan over. A suffix `@WIDTHxHEIGHT` scales and pads a video.

    A suffix `+depth` or `+stereo` adds that input from the video's directory.
    """
    video, _, mode = clip_spec.rpartition("+")
    if mode in ("depth", "stereo"):
        left, right, depth, *calibration = map(Path(video).with_name, RIG_FILES)
        inputs = (None, depth, (calibration[0],)) if mode == "depth" else (right, None, tuple(calibration))
        return list(Source(left, *inputs).open().frames)
    path, _, size = clip_spec.partition("@")
    if path.endswith(".jpg"):
        return list(scenes.generate_empty_scene(Path(path), seconds=5))
    frames = [frame for frame in Source(Path(path)).open().frames if isinstance(frame, Frame)]
    if size:
        width, height = map(int, size.split("x"))
        for index, frame in enumerate(frames):
            scale = height / len(frame.image)
            image = cv2.resize(frame.image, None, fx=scale, fy=scale)
            padding = (width - image.shape[1]) // 2
            frames[index] = replace(
                frame, image=cv2.copyMakeBorder(image, 0, 0, padding, padding, cv2.BORDER_REPLICATE)
            )
    return frames


def measure_cpu_time(update: Callable[[Frame], object], frames: list[Frame]) -> float:
    """Return the user and system time of all threads after the warm-up, in ms per frame."""
    warm_up_count = min(WARM_UP_FRAMES, len(frames) // 2)
    for frame in frames[:warm_up_count]:
        update(frame)
    start = time.process_time()
    for frame in frames[warm_up_count:]:
        update(frame)
    return 1000 * (time.process_time() - start) / (len(frames) - warm_up_count)


def main() -> None:
    from mediapipe.python.solutions.holistic import Holistic
    from mediapipe.python.solutions.pose import Pose

    rgb_frames = [
        replace(frame, image=cv2.cvtColor(frame.image, cv2.COLOR_BGR2RGB))
        for frame in load_frames(sys.argv[1])
    ]
    with {"pose": Pose, "holistic": Holistic}[sys.argv[2]](model_complexity=int(sys.argv[3])) as pose:
        print(measure_cpu_time(lambda frame: pose.process(frame.image), rgb_frames))


if __name__ == "__main__":
    main()
