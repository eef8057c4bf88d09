"""The hand networks' weights, from Google's own wheel (Apache-2.0)."""

from functools import cache
from pathlib import Path

from symtrack_ros.config import Settings
from symtrack_ros.inference import download
from symtrack_ros.inference.weights import MEDIAPIPE_REQUIREMENT, fetch_files

DETECTOR_FILE, RECROP_FILE = "palm_detection_lite.tflite", "hand_recrop.tflite"
LANDMARK_FILE = "hand_landmark_full.tflite"  # for the same CPU time, more runs of the lite one are worse
SHA256 = {
    DETECTOR_FILE: "e9a4aaddf90dda56a87235303cf00e4c2d3fb28725f68fd88772997dac905c18",
    RECROP_FILE: "67d996ce96f9d36fe17d2693022c6da93168026ab2f028f9e2365398d8ac7d5d",
    LANDMARK_FILE: "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3",
}
_MODULES = {DETECTOR_FILE: "palm_detection", RECROP_FILE: "holistic_landmark", LANDMARK_FILE: "hand_landmark"}


def fetch_weights(settings: Settings) -> dict[str, Path]:
    """Return the verified paths by file name. The wheel is downloaded at most once."""
    members = {name: f"mediapipe/modules/{module}/{name}" for name, module in _MODULES.items()}
    read_members = cache(lambda: download.read_wheel_members(MEDIAPIPE_REQUIREMENT, members.values()))
    return fetch_files(SHA256, lambda name: read_members()[members[name]], settings)
