"""Measures the input ranges of the networks' layers on real crops, and overwrites their int8 statistics.

    .venv/bin/python bench/calibrate_int8.py [APPEARANCE]

The crops are those of the proposal stage on the first frames of the tuning clips, and on empty scenes.
"""

import argparse
import itertools
from collections import defaultdict
from dataclasses import replace
from typing import Any
from unittest import mock

import datasets
import numpy as np
import scenes
from tqdm import tqdm

from symtrack_ros.appearance.blazepose import landmarks, weights
from symtrack_ros.appearance.blazepose.variants import VARIANTS
from symtrack_ros.appearance.detectors import ssd
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference import graph, openvino_backend, quantization
from symtrack_ros.inference.spec import IntermediateOutput, NetworkSpec
from symtrack_ros.io.sources import Source
from symtrack_ros.proposals.stage import ProposalStage

FRAMES_PER_CLIP, MAX_CROP_COUNT = 2, 300
MIN_SIDE = 5  # cells of a layer's output: smaller layers take no time
# The landmark network's larger layers and its decoder stay in f32: they would add much error for little time.
MAX_LANDMARK_SIDE = 32
MIN_RANGE_FRACTION = 0.1  # of a layer's mean range, for a channel that the crops barely activate


def collect_crops(settings: Settings) -> dict[int, list[Array]]:
    """Return the networks' inputs by their side in px."""
    stage, crops = ProposalStage(settings), defaultdict(list)
    run_network = openvino_backend.OpenVinoNetwork.__call__

    def record_crop(network: Any, image: Array, region: Region) -> list[Array]:
        outputs = run_network(network, image, region)
        crops[len(network.crop)].append(network.crop.copy())
        return outputs

    clips = datasets.list_clips(datasets.TUNING)[::2] + datasets.list_mocap_clips(datasets.TUNING)
    streams = itertools.chain(
        (Source(clip.video).open().frames for clip in clips),
        map(scenes.generate_empty_scene, datasets.list_photographs(datasets.TUNING)[::8]),
    )
    with mock.patch.object(openvino_backend.OpenVinoNetwork, "__call__", record_crop):
        for frames in tqdm(streams, disable=None):
            stage.reset()
            for frame in itertools.islice(frames, FRAMES_PER_CLIP):
                stage.update(frame)
    return crops


def write_statistics(spec: NetworkSpec, crops: list[Array], max_side: float) -> None:
    model = graph.build_model(spec)
    layers = {
        key: layer
        for key, layer in quantization.index_layers(model).items()
        if MIN_SIDE <= layer[0].output(0).get_shape()[2] <= max_side and layer[0].input(0).get_shape()[1] > 3
    }
    reductions = graph.ops.reduce_min, graph.ops.reduce_max, graph.ops.reduce_mean
    outputs = [
        graph.ops.concat([reduce(node.input_value(0), [2, 3]) for reduce in reductions], 0).output(0)
        for node, _ in layers.values()
    ]
    probe = graph.ov.Model(outputs, model.get_parameters())
    compiled = openvino_backend.compile_model(probe, spec.normalization, "CPU", "f32")
    indices = np.unique(np.linspace(0, len(crops) - 1, MAX_CROP_COUNT).astype(int))
    samples = zip(*(compiled(crops[index][None]).to_tuple() for index in indices), strict=True)
    statistics = {}
    for (key, (_, kernel)), values in zip(layers.items(), samples, strict=True):
        lows, highs, means = np.array(values).swapaxes(0, 1)
        low, high, has_padding = lows.min(axis=0), highs.max(axis=0), kernel.shape[-1] > 1
        if low.min() >= 0:
            low = np.zeros_like(low)
        elif has_padding:
            continue
        high = np.maximum(high, low + MIN_RANGE_FRACTION * np.mean(high - low) + 1e-3)
        statistics[key] = np.array([low, high, means.mean(axis=0)], np.float16)
    np.savez_compressed(spec.int8_statistics, **statistics)
    print(f"{spec.int8_statistics}: {len(statistics)} layers, {len(indices)} crops")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("appearance", choices=VARIANTS, nargs="?", default="blazepose")
    appearance = parser.parse_args().appearance
    settings, variant = Settings(precision="f32"), VARIANTS[appearance]
    crops = collect_crops(settings)
    spec = landmarks.build_spec(weights.fetch_weights(settings, variant), variant)
    encoder_spec = replace(spec, outputs=(IntermediateOutput(variant.coarse_map_shape),))
    write_statistics(encoder_spec, crops[landmarks.CROP_PIXELS], MAX_LANDMARK_SIDE)
    if appearance == settings.appearance:
        write_statistics(ssd.build_spec(ssd.fetch_weights(settings)), crops[ssd.CROP_PIXELS], np.inf)


if __name__ == "__main__":
    main()
