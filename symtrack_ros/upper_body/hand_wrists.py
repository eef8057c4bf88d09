"""Selects the wrists of hands that may correct their arms."""

from collections import defaultdict

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.bodies.model import WHOLE_BODY
from symtrack_ros.dbn.wrists import WristMeasurement
from symtrack_ros.results import DepthSource, Hands
from symtrack_ros.results.hands import WRIST
from symtrack_ros.skeleton import JointState

MIN_CONFIDENCE, MAX_CONFIDENCE = 0.6, 0.95


def select_wrists(hands: Hands, pose: Array | None) -> dict[int, list[WristMeasurement]]:
    """Return them by person id. `pose` is the (4, 4) from the optical frame to that of `hands`, if known."""
    wrists = defaultdict(list)
    for hand in hands.hands:
        is_usable = hand.state == JointState.VISIBLE and hand.confidence > MIN_CONFIDENCE
        if is_usable and hand.person_id is not None and np.isfinite(hand.xy[WRIST]).all():
            xyz = np.full(3, np.nan)
            if pose is not None and hand.depth_source == DepthSource.MEASURED and not hand.hidden[WRIST]:
                xyz = (hand.xyz[WRIST] - pose[:3, 3]) @ pose[:3, :3]
            point = WHOLE_BODY.get_point_index(f"{hand.side}_wrist")
            wrists[hand.person_id].append(
                WristMeasurement(point, hand.xy[WRIST], xyz, min(hand.confidence, MAX_CONFIDENCE))
            )
    return dict(wrists)
