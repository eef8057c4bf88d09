"""Trains the network for small hands, and overwrites its small_hands.npz. It takes about ten minutes.

    .venv/bin/pip install -r bench/adapter.txt
    .venv/bin/python bench/train_small_hands.py

The hands are those of hand_renderer.py, on the tuning half of the photographs without people.
"""

import multiprocessing
from dataclasses import replace

import cv2
import datasets
import hand_renderer
import numpy as np
import torch
from torch import nn

from symtrack_ros.appearance.hands import small_hands
from symtrack_ros.appearance.hands.networks import LANDMARK_PIXELS, HandNetworks, frame_landmarks
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region, apply_affine
from symtrack_ros.hands.gestures import measure_bends

WORKER_COUNT, EXAMPLES_PER_WORKER = 2, 14_000
BATCH_SIZE, EPOCH_COUNT, LEARNING_RATE, WEIGHT_DECAY = 128, 9, 3e-3, 0.1
OFFSET_WEIGHT, BEND_WEIGHT = 0.7, 5.0
MIN_EXAMPLE_WEIGHT = 0.2  # of a hand that the landmark network does not find


def collect_examples(seed: int) -> list[Array]:
    """Return the feature maps, the targets and the weights."""
    cv2.setNumThreads(1)
    random, networks, examples = np.random.default_rng(seed), HandNetworks(Settings(precision="f32")), []
    photographs = [cv2.imread(str(path)) for path in datasets.list_photographs(datasets.TUNING)]
    for _ in range(EXAMPLES_PER_WORKER):
        photograph = photographs[random.integers(len(photographs))]
        side = int(min(photograph.shape[:2]) * random.uniform(0.08, 0.5))
        top, left = random.integers(0, np.array(photograph.shape[:2]) - side)
        hand = hand_renderer.render_hand(photograph[top : top + side, left : left + side], random)
        region = _perturb_crop(frame_landmarks(hand.xy), hand.palm_length, random)
        points, presence, _, _, feature_map = networks.run_landmark_network(hand.image, region)
        to_crop = cv2.invertAffineTransform(region.compute_crop_to_image(LANDMARK_PIXELS))
        offsets = apply_affine(to_crop, hand.xy) + 0.5 - points.reshape(-1, 3)[:, :2]
        targets = np.append(offsets / small_hands.OFFSET_SCALE, measure_bends(hand.angles))
        examples.append((feature_map.astype(np.float16), targets, np.maximum(presence, MIN_EXAMPLE_WEIGHT)))
    return [np.array(column) for column in zip(*examples, strict=True)]


def _perturb_crop(region: Region, palm_length: float, random: np.random.Generator) -> Region:
    side = max(region.side * np.exp(random.normal(0.03, 0.11)), 1.8 * palm_length)
    shifted = region.translate_center(random.normal(0, 0.045 * region.side, 2))
    return replace(
        shifted, side=side, tilt=region.tilt + random.normal(0, 0.17), mirrored=random.random() < 0.5
    )


def build_network(output_count: int) -> nn.Sequential:
    channel_count, side, _ = small_hands.FEATURE_MAP_SHAPE
    return nn.Sequential(
        *(nn.Conv2d(channel_count, 48, 1), nn.BatchNorm2d(48), nn.ReLU()),
        *(nn.Conv2d(48, 32, 2, 2), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(32 * side**2 // 4, 128), nn.ReLU()),
        nn.Linear(128, output_count),
    )


def save_network(network: nn.Sequential) -> None:
    """Fold the batch normalization, and order the inputs by row, column and channel."""
    layers = [nn.utils.fuse_conv_bn_eval(network[i], network[i + 1]) for i in (0, 3)] + [
        network[8],
        network[10],
    ]
    kernels = [layer.weight for layer in layers]
    kernels[2] = kernels[2].reshape(len(kernels[2]), layers[1].out_channels, -1)
    matrices = [
        torch.cat([kernel.movedim(1, -1).flatten(1).T, layer.bias[None]])
        for kernel, layer in zip(kernels, layers, strict=True)
    ]
    np.savez(small_hands.WEIGHTS_PATH, *(matrix.detach().half().numpy() for matrix in matrices))


def main() -> None:
    with multiprocessing.get_context("spawn").Pool(WORKER_COUNT) as pool:
        parts = pool.map(collect_examples, range(WORKER_COUNT))
    features, targets, weights = (torch.tensor(np.concatenate(column)) for column in zip(*parts, strict=True))
    torch.manual_seed(0)
    network, batch_count = build_network(targets.shape[1]), len(targets) // BATCH_SIZE
    output_weights = torch.full(targets.shape[1:], OFFSET_WEIGHT)
    output_weights[-small_hands.FINGER_COUNT :] = BEND_WEIGHT
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, EPOCH_COUNT * batch_count)
    for _ in range(EPOCH_COUNT):
        for rows in torch.randperm(len(targets))[: batch_count * BATCH_SIZE].view(batch_count, -1):
            outputs = network(features[rows].float())
            errors = nn.functional.smooth_l1_loss(outputs, targets[rows].float(), reduction="none", beta=0.2)
            optimizer.zero_grad()
            (errors * weights[rows] * output_weights).mean().backward()
            optimizer.step()
            schedule.step()
    save_network(network.eval())


if __name__ == "__main__":
    main()
