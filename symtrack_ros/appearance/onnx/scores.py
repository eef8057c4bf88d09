"""The file of the four perceptrons that score a pose network's peaks."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from symtrack_ros.errors import InputError
from symtrack_ros.inference.perceptron import Perceptron

BUNDLED_PATH = Path(__file__).with_suffix(".npz")  # written by bench/train_onnx_scores.py
FORMAT_VERSION = 1
SCORE_NAMES = ("location", "sides", "visibility", "person")  # also the properties of `Features`

Scores = dict[str, Perceptron]


def save_scores(scores: Scores, path: Path) -> None:
    arrays = {f"{name}.{key}": value for name, score in scores.items() for key, value in vars(score).items()}
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, version=FORMAT_VERSION, **arrays)


def load_scores(name: str = "") -> Scores:
    """`name` is the setting onnx.scores."""
    bundled = _read_file(BUNDLED_PATH)
    if not name:
        return bundled
    path = Path(name).expanduser()
    scores = _read_file(path)
    for score_name, score in scores.items():
        for key, values in vars(score).items():
            expected = getattr(bundled[score_name], key).shape
            if values.shape != expected or not np.isfinite(values).all():
                found = f"{score_name}.{key} has shape {values.shape}"
                raise InputError(f"onnx.scores {path}: {found}; expected finite values of shape {expected}")
    return scores


def _read_file(path: Path) -> Scores:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            version = int(arrays["version"])
            if version == FORMAT_VERSION:
                return {
                    name: Perceptron(
                        *(arrays[f"{name}.{key}"].astype(np.float32) for key in ("hidden", "output"))
                    )
                    for name in SCORE_NAMES
                }
    except OSError as error:
        raise InputError(f"onnx.scores {path}: {error.strerror or error}") from error
    except (BadZipFile, KeyError, ValueError, TypeError) as error:
        raise InputError(f"onnx.scores {path} is not a file from `symtrack calibrate`: {error}") from error
    raise InputError(f"onnx.scores {path} has format version {version}; expected {FORMAT_VERSION}")
