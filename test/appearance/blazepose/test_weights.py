import shutil

import pytest

from symtrack_ros.appearance.blazepose import weights
from symtrack_ros.appearance.blazepose.variants import FULL, LITE
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError


def test_weights_in_model_dir_are_verified_and_never_downloaded(tmp_path):
    settings = Settings(model_dir=str(tmp_path))
    with pytest.raises(InputError, match=r"cannot read the weights .*pose_landmark.*appearance\.weights"):
        weights.fetch_weights(settings)
    shutil.copy(weights.fetch_weights(Settings()), tmp_path)
    assert weights.fetch_weights(settings) == tmp_path / FULL.file_name
    (tmp_path / FULL.file_name).write_bytes(b"truncated")
    with pytest.raises(InputError, match=r"pose_landmark_full\.tflite are corrupt"):
        weights.fetch_weights(settings)


def test_without_npm_a_file_is_requested_by_its_path_and_then_used(variant_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    path = tmp_path / "symtrack" / "pose_landmark_lite.tflite"
    with pytest.raises(InputError, match=f"npm is not installed: put package/{path.name} from .* at {path}"):
        weights.fetch_weights(Settings(), LITE)
    path.parent.mkdir()
    shutil.copy(variant_weights / path.name, path)
    assert weights.fetch_weights(Settings(), LITE) == path
