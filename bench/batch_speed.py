"""Times the pose network on the crops of eight people, with cropping and transfers.

.venv/bin/python bench/batch_speed.py [KEY=VALUE ...]
"""

import sys
import time
from pathlib import Path

import numpy as np

from symtrack_ros.appearance.blazepose import landmarks, variants, weights
from symtrack_ros.appearance.onnx.network import DEFAULT_SIZE
from symtrack_ros.config import Settings, load
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference.network import load_network
from symtrack_ros.inference.onnx_file import inspect_file
from symtrack_ros.inference.spec import IMAGENET, NetworkSpec

PERSON_COUNT, FRAME_COUNT, FRAME_RATE = 8, 90, 30


def build_spec(settings: Settings) -> NetworkSpec:
    if settings.pose_model:
        shape = inspect_file("pose_model", settings.pose_model, DEFAULT_SIZE).input_shape
        return NetworkSpec(Path(settings.pose_model), IMAGENET, input_shape=shape, padding=0)
    variant = variants.VARIANTS[settings.appearance]
    return landmarks.build_spec(weights.fetch_weights(settings, variant), variant)


def main() -> None:
    settings = load(None, [f"people.follow_runs={PERSON_COUNT}", *sys.argv[1:]])
    network, times = load_network(build_spec(settings), settings, is_batched=True), []
    image = np.random.default_rng(0).integers(256, size=(720, 1280, 3), dtype=np.uint8)
    crops = [(image, Region(150 * (index + 0.5), 360, 400, 0.1)) for index in range(PERSON_COUNT)]
    for _ in range(FRAME_COUNT):
        start = time.perf_counter()
        list(network.run_batch(crops))
        times.append(time.perf_counter() - start)
        time.sleep(max(1 / FRAME_RATE - times[-1], 0))
    median, p95 = 1000 * np.percentile(times, (50, 95))
    print(f"{PERSON_COUNT} people on {settings.device}: median {median:.1f} ms a frame, p95 {p95:.1f}")


if __name__ == "__main__":
    main()
