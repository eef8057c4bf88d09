"""A trained model, and its .npz file."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from scipy.special import expit

from symtrack_ros.appearance.hog.features import FEATURE_COUNT
from symtrack_ros.appearance.hog.mixture import PartMixture
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.documents import (
    MAX_MAGNITUDE,
    MEGABYTE,
    attribute_errors,
    check_size,
    read_bytes,
    read_zip_member,
)
from symtrack_ros.errors import InputError
from symtrack_ros.skeleton import BODY26
from symtrack_ros.tree_model.springs import Springs

FORMAT_VERSION = 1  # a change to the features or to BODY_CELLS also requires a new version
DEFAULT_MODEL_PATH = Path(__file__).with_name("parse.npz")
MAX_TYPE_COUNT = 16
MAX_FILE_SIZE = 32 * MEGABYTE  # compressed or not; MAX_TYPE_COUNT types take under 2 MB


@dataclass(frozen=True)
class PartsModel:
    """A mixture whose scores are in the tracker's log units, and their calibration to probabilities."""

    mixture: PartMixture
    person_calibration: Array  # (2,) slope and intercept from a pose's score to the log odds of a person
    visibility_calibration: Array  # (P, 2) the same from a part's appearance score to its visibility

    @property
    def springs(self) -> Springs:
        return self.mixture.springs

    def compute_log_odds(self, score: float) -> float:
        return float(self.person_calibration[0] * score + self.person_calibration[1])

    def compute_strength(self, score: float) -> float:
        return float(expit(self.compute_log_odds(score)))

    def compute_visibility(self, appearance: Array) -> Array:
        """Convert (P, N) appearance scores to probabilities."""
        slope, intercept = self.visibility_calibration[:, :1], self.visibility_calibration[:, 1:]
        return expit(slope * appearance + intercept)


def build_quadratic_springs(bias: Array, rest: Array, stiffness: Array) -> Springs:
    """Return springs on BODY26 without a bone-length term."""
    return Springs(BODY26, bias, rest, stiffness, np.zeros((len(bias), 3)))


def save_model(model: PartsModel, path: Path) -> None:
    mixture, springs = model.mixture, model.springs
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            format=FORMAT_VERSION,
            parts=BODY26.parts,
            filters=mixture.filters.astype(np.float16),
            offsets=mixture.offsets,
            bias=springs.bias,
            rest=springs.rest,
            stiffness=springs.stiffness,
            person=model.person_calibration,
            seen=model.visibility_calibration,
        )


def load_model(path: Path) -> PartsModel:
    data = _read_bytes(path)
    with attribute_errors(path):
        try:
            arrays = _unpack_arrays(data)
            if (version := int(arrays["format"])) != FORMAT_VERSION:
                raise InputError(f"the model has format {version}, expected {FORMAT_VERSION}")
            _validate_arrays(arrays)
        except (KeyError, ValueError, TypeError, OverflowError, MemoryError, BadZipFile) as error:
            is_other_format = isinstance(error, BadZipFile) or "pickle" in str(error)
            cause = "it is not an .npz file of plain arrays" if is_other_format else f"{error!s:.200}"
            raise InputError(f"not a model from `symtrack train-parts`: {cause}") from error
    bias, rest, stiffness = (arrays[name].astype(float) for name in ("bias", "rest", "stiffness"))
    filters, offsets = (arrays[name].astype(np.float32) for name in ("filters", "offsets"))
    mixture = PartMixture(filters, offsets, build_quadratic_springs(bias, rest, stiffness))
    return PartsModel(mixture, arrays["person"], arrays["seen"])


def load_configured_model(settings: Settings) -> PartsModel:
    return load_model(_get_configured_path(settings))


def compute_digests(settings: Settings) -> dict[str, str]:
    """Return the SHA-256 of the configured model, by its file name."""
    path = _get_configured_path(settings)
    return {path.name: hashlib.sha256(_read_bytes(path)).hexdigest()}


def _get_configured_path(settings: Settings) -> Path:
    return Path(settings.parts_model).expanduser() if settings.parts_model else DEFAULT_MODEL_PATH


def _read_bytes(path: Path) -> bytes:
    with attribute_errors(f"parts_model {path}"):
        return read_bytes(path, MAX_FILE_SIZE)


def _unpack_arrays(data: bytes) -> dict[str, Array]:
    with ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), MAX_FILE_SIZE)
        members = {name: read_zip_member(archive, name, MAX_FILE_SIZE) for name in archive.namelist()}
    return {Path(name).stem: np.lib.format.read_array(io.BytesIO(member)) for name, member in members.items()}


def _validate_arrays(arrays: dict[str, Array]) -> None:
    if (parts := tuple(arrays["parts"].tolist())) != BODY26.parts:
        raise ValueError(f"its parts are not those of {BODY26.name}, but {parts}")
    _, type_count = arrays["offsets"].shape
    if not 1 <= type_count <= MAX_TYPE_COUNT:
        raise ValueError(f"it has {type_count} types per part, expected 1 to {MAX_TYPE_COUNT}")
    states = len(parts), type_count
    expected_shapes = {
        "filters": (*states, FEATURE_COUNT),
        "offsets": states,
        "bias": (*states, type_count),
        "rest": (*states, 2),
        "stiffness": (*states, 2),
        "person": (2,),
        "seen": (len(parts), 2),
    }
    for name, shape in expected_shapes.items():
        if arrays[name].shape != shape:
            raise ValueError(f"{name} is not of shape {shape}, but {arrays[name].shape}")
        if not (np.abs(arrays[name].astype(float)) <= MAX_MAGNITUDE).all():
            raise ValueError(f"{name} is not finite: it contains NaN or a magnitude over {MAX_MAGNITUDE:g}")
    if (min_stiffness := arrays["stiffness"].min()) < 0:
        raise ValueError(f"stiffness has the negative value {min_stiffness:g}, expected at least 0")
