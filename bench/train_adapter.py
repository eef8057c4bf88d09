"""Fine-tunes the landmark network, and overwrites its adapter.npz. Afterwards all scores need training.

    .venv/bin/pip install -r bench/adapter.txt
    .venv/bin/python bench/train_adapter.py [APPEARANCE]

The data are the tuning halves of JHMDB, COCO and the images without people, PARSE and the rendered sequences.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import adapter_examples
import cv2
import datasets
import numpy as np
import torch
from adapter_network import CHANNEL_COUNT, AdaptedNetwork, Outputs
from adapter_targets import CHANNELS, Targets, build_negative_targets, build_targets
from torch.nn import functional
from tqdm import tqdm
from train_scores import collect_in_workers

from symtrack_ros.appearance.blazepose.features import HEAT_MAP_STRIDE
from symtrack_ros.appearance.blazepose.variants import VARIANTS
from symtrack_ros.inference.adapter import save_updates

BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY, MAX_GRADIENT_NORM = 8, 5e-4, 0.1, 5.0
SET_FRACTIONS = {
    "full_body": 0.33,
    "upper_body": 0.05,
    "coco": 0.27,
    "parse": 0.12,
    "rendered": 0.08,
    "close": 0.04,
    "negative": 0.11,
}
COCO_VISIBILITY_WEIGHT = 2.5  # its flags are the only labels of real occlusions
POINT_SCALES = torch.tensor([8, 8, 60, 3, 3])  # of a landmark's values: errors below them cost quadratically


class CropStream(torch.utils.data.IterableDataset):
    """Yields the network's inputs, the original outputs and the targets of random crops, without end."""

    def __init__(self, network: AdaptedNetwork) -> None:
        split, self._network = datasets.TUNING, network
        sources: dict[str, list[Any]] = {
            "coco": datasets.list_coco_photographs(split),
            "parse": datasets.list_parse_photographs(),
        }
        for clip in [*datasets.list_clips(split), *map(datasets.get_close_clip, datasets.CLOSE_SEQUENCES)]:
            sources.setdefault(clip.set_name, []).append(clip)
        self._items = {
            name: collect_in_workers(adapter_examples.collect_subjects, items)
            for name, items in sources.items()
        }
        negatives = datasets.list_photographs(split) + 2 * datasets.list_robot_photographs(split)
        self._items["negative"] = collect_in_workers(adapter_examples.collect_negative_regions, negatives)

    def __iter__(self) -> Iterator[tuple[Any, Any, Targets]]:
        cv2.setNumThreads(1)
        random, run_original = np.random.default_rng(0), self._network.compile_original()
        cutouts = adapter_examples.segment_subjects(self._items["parse"] + self._items["coco"][::3])
        while True:
            name = random.choice(list(SET_FRACTIONS), p=list(SET_FRACTIONS.values()))
            item = self._items[name][random.integers(len(self._items[name]))]
            if name == "negative":
                inputs, original = run_original(adapter_examples.draw_negative_crop(*item, random))
                targets = build_negative_targets(original)
            else:
                crop = adapter_examples.draw_crop(item, cutouts, random)
                inputs, original = run_original(crop.image)
                targets = build_targets(original, crop)
                targets.visibility_weights[:] *= COCO_VISIBILITY_WEIGHT if name == "coco" else 1
            yield inputs, original[-3:], targets


def compute_loss(
    outputs: Outputs, original_maps: list[torch.Tensor], targets: Targets, facing_head: torch.nn.Module
) -> torch.Tensor:
    """`facing_head` is discarded afterwards: it only makes the summary map separate fronts from backs."""
    cross_entropy = functional.binary_cross_entropy_with_logits
    errors = (outputs.points.reshape(targets.points.shape) - targets.points) / POINT_SCALES
    point_losses = functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none")
    heat_logits, visibility_maps = outputs.maps.contiguous().split(CHANNEL_COUNT, dim=1)
    grid = targets.points[:, CHANNELS, :2].reshape(-1, 1, 1, 2) / HEAT_MAP_STRIDE / 63 * 2 - 1
    visibility_logits = functional.grid_sample(
        visibility_maps.reshape(-1, 1, 64, 64), grid, padding_mode="border", align_corners=True
    ).reshape(-1, CHANNEL_COUNT)
    front_logits = facing_head(outputs.summary_map.mean(dim=(2, 3))).flatten()
    drift = sum(
        functional.mse_loss(new, old) / old.var()
        for new, old in zip(outputs[-3:], original_maps, strict=True)
    )
    return (
        0.5 * (point_losses * targets.point_weights).sum() / visibility_logits.numel()
        + 400 * cross_entropy(heat_logits, targets.heat, targets.heat_weights[..., None, None])
        + 2.5 * cross_entropy(visibility_logits, targets.is_visible, targets.visibility_weights)
        + 1.0 * cross_entropy(front_logits, targets.is_front, targets.facing_weight)
        + 0.5 * cross_entropy(outputs.person_logit.flatten(), targets.is_person)
        + 0.35 * drift
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("appearance", choices=VARIANTS, nargs="?", default="blazepose")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--out", type=Path, help="instead of the package's file")
    args = parser.parse_args()
    variant = VARIANTS[args.appearance]
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the other core generates the crops
    network, facing_head = AdaptedNetwork(variant), torch.nn.Linear(variant.summary_map_shape[0], 1)
    loader = torch.utils.data.DataLoader(
        CropStream(network), BATCH_SIZE, num_workers=1, prefetch_factor=4, multiprocessing_context="fork"
    )
    batches = iter(loader)
    with torch.no_grad():
        first_inputs = [inputs for inputs, _, _ in itertools.islice(batches, 8)]
        network([torch.cat(tensors) for tensors in zip(*first_inputs, strict=True)])
    parameters = [*network.parameters(), *facing_head.parameters()]
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, args.steps, pct_start=0.03, anneal_strategy="linear", cycle_momentum=False
    )
    for inputs, original_maps, targets in tqdm(itertools.islice(batches, args.steps), total=args.steps):
        optimizer.zero_grad()
        compute_loss(network(inputs), original_maps, targets, facing_head).backward()
        torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, error_if_nonfinite=True)
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        factors = {key: update.compute_factors() for key, update in network.updates.items()}
        save_updates(
            args.out or variant.get_path("adapter"),
            {key: (up.numpy(), down.numpy()) for key, (up, down) in factors.items()},
        )


if __name__ == "__main__":
    main()
