"""The share of labelled people who are found, by their size and by their posture."""

from itertools import pairwise

import numpy as np

from symtrack_ros.evaluation.counts import Counts, compute_ratio, tally_masked
from symtrack_ros.evaluation.matching import Match
from symtrack_ros.evaluation.metrics import Metrics
from symtrack_ros.evaluation.postures import POSTURES, classify_postures

SIZE_EDGES = (0, 15, 25, 50, 75)  # percent of the upright image's height: the inclusive start of each bin
SIZE_BINS = (*(f"{low}-{high}%" for low, high in pairwise(SIZE_EDGES)), f"{SIZE_EDGES[-1]}%+", "unknown")
RECALL_BINS = {"recall_by_size": SIZE_BINS, "recall_by_posture": POSTURES}


def count_recall_metrics(match: Match, rotate: int, input_size: tuple[int, int] | None) -> Counts:
    """`input_size` is the (width, height) in px of the images whose size the labels do not give."""
    sizes = [image.size or input_size or (np.nan, np.nan) for image in match.labels.images]
    heights = np.reshape(sizes, (-1, 2))[match.labels.image_index[match.label_row], 0 if rotate % 180 else 1]
    percentages = 100 * match.label_size[:, 0] / heights
    bin_indices = {
        "recall_by_size": np.where(
            percentages > 0, np.digitize(percentages, SIZE_EDGES[1:]), SIZE_BINS.index("unknown")
        ),
        "recall_by_posture": classify_postures(match.label_xy, rotate),
    }
    return Counts(
        (f"{key}/{name}", tally_masked(match.found, bin_indices[key] == index))
        for key, names in RECALL_BINS.items()
        for index, name in enumerate(names)
    )


def compute_recall_metrics(counts: Counts) -> Metrics:
    """Empty bins are omitted."""
    return {
        key: {
            name: {"labelled_people": int(tally[1]), "found": compute_ratio(tally, 100)}
            for name in names
            if (tally := counts[f"{key}/{name}"])[1]
        }
        for key, names in RECALL_BINS.items()
    }
