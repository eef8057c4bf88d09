"""The model of the probability that a published joint is correct, trained on the tracker's features."""

from functools import cache
from pathlib import Path

from symtrack_ros.inference.perceptron import Perceptron


def get_model_path(appearance: str) -> Path:
    """bench/train_calibration.py writes the default's file, and bench/train_onnx_scores.py that of onnx."""
    return Path(__file__).with_name("onnx_confidence.npz" if appearance == "onnx" else "confidence.npz")


@cache
def load_confidence_model(appearance: str) -> Perceptron:
    return Perceptron.load(get_model_path(appearance))
