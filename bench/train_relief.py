"""Fits the weights of symtrack_ros/bodies/relief.py, and overwrites its relief.npz.

The data are the rendered sequences with one person and the tuning part of the motion capture. Each row of the
printed table is the error of a group of sequences, with weights that were fitted without that group.
"""

from collections import defaultdict

import datasets
import numpy as np
from upper_body_clips import ONE_PERSON, ClipLoader, PreparedClip, create_parser, print_table, run_stage

from symtrack_ros.arrays import Array
from symtrack_ros.bodies import relief
from symtrack_ros.evaluation.body_metrics import select_scored_rows
from symtrack_ros.evaluation.matching import ARMS, match_people
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.upper_body.stage import UpperBodyStage

WEIGHT_DECAY = 1e-5
RESIDUAL_SCALE = 0.04  # m, above which the loss is linear
GROUPS = {  # rendered sequences by figure; the motion capture is grouped by exercise
    **dict.fromkeys(("jog_profile", "moving_camera", "pillar"), "first figure"),
    **dict.fromkeys(("reach_table", "turn"), "second figure"),
    **dict.fromkeys(("wave_head", "walk_profile"), "third figure"),
}

Examples = tuple[Array, Array]  # (N, links, features), and (N, P) m of depth; NaN if unlabelled


def collect_examples(stage: UpperBodyStage, clip: PreparedClip) -> Examples:
    results, features, gain = [], [], stage.settings.upper_body.relief_gain
    for upper_bodies in run_stage(stage, clip):
        for _, estimate, _ in stage.filtered_people:
            camera, proposed = stage.get_camera(), estimate.image.proposed
            rays = camera.unproject_pixels(estimate.image.belief.points)
            features.append(
                relief.compute_features(proposed, rays, camera.focal_length / proposed.scale, gain)
            )
        results.append(upper_bodies)
    match = select_scored_rows(match_people(clip.labels, PoseTable.from_results(results), ARMS))
    match = match.select_rows(match.found)
    depths = np.delete(clip.labels.xyz[match.label_row, :, 2], 1, axis=1)  # the neck is no point of the model
    return np.array(features)[match.row], depths


def center_points(values: Array, depths: Array) -> Array:
    """Return the labelled points of (N, P, ...) `values`, less each frame's mean over them."""
    weights = np.isfinite(depths).reshape(depths.shape + (1,) * (values.ndim - 2))
    means = np.where(weights, values, 0).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    return (values - means)[np.isfinite(depths)]


def fit_weights(examples: list[Examples]) -> Array:
    """Iteratively reweighted ridge regression on the points' depths. A link shares its twin's weights."""
    features, depths = map(np.concatenate, zip(*examples, strict=True))
    _, groups = np.unique(np.minimum(relief.LINK_TWINS, range(len(relief.LINK_TWINS))), return_inverse=True)
    design = np.einsum(
        "pl,lg,nlk->npgk", relief.SPANS_TO_POINTS, np.eye(groups.max() + 1)[groups], features, optimize=True
    )
    rows, values = center_points(design.reshape(*depths.shape, -1), depths), center_points(depths, depths)
    gains = np.ones(len(values))
    for _ in range(6):
        weighted = rows.T * (gains / gains.sum())
        weights = np.linalg.solve(weighted @ rows + WEIGHT_DECAY * np.eye(len(weighted)), weighted @ values)
        gains = 1 / np.hypot(rows @ weights - values, RESIDUAL_SCALE)
    return weights.reshape(design.shape[2:])[groups]


def main() -> None:
    loader = ClipLoader(create_parser(__doc__).parse_args())
    stage, groups = UpperBodyStage(loader.settings), defaultdict(list)
    for name in ONE_PERSON:
        groups[GROUPS[name]].append(collect_examples(stage, loader.load_rendered(name, "calibrated")))
    for item in datasets.list_mocap_clips(datasets.TUNING):
        name = item.video.parent.name
        groups[name[:2]].append(
            collect_examples(stage, loader.load_rendered(name, "calibrated", subset="mocap"))
        )
    rows = []
    for name, examples in groups.items():
        weights = fit_weights([item for other in groups if other != name for item in groups[other]])
        features, depths = map(np.concatenate, zip(*examples, strict=True))
        errors = (features * weights).sum(axis=2) @ relief.SPANS_TO_POINTS.T - depths
        rows.append([name, *(100 * np.abs(center_points(item, depths)).mean() for item in (depths, errors))])
    print_table(["group", "relative depth, cm", "error, cm"], rows)
    np.savez(relief.WEIGHTS_PATH, weights=fit_weights([item for items in groups.values() for item in items]))


if __name__ == "__main__":
    main()
