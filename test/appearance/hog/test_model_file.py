import numpy as np
import pytest

from symtrack_ros.appearance import registry
from symtrack_ros.appearance.hog.model_file import DEFAULT_MODEL_PATH, load_model, save_model
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError


def write_modified_model(directory, name, modify):
    """Copy the default model with `modify` applied to the array `name`. A result of None removes it."""
    with np.load(DEFAULT_MODEL_PATH, allow_pickle=False) as file:
        arrays = dict(file)
    if (modified := modify(arrays.pop(name))) is not None:
        arrays[name] = modified
    np.savez(directory / "custom.npz", **arrays)
    return directory / "custom.npz"


def test_load_and_save_round_trip(tmp_path):
    save_model(load_model(DEFAULT_MODEL_PATH), tmp_path / "copy")
    with np.load(DEFAULT_MODEL_PATH) as original, np.load(tmp_path / "copy") as copy:
        assert original.files == copy.files
        for name in original.files:
            np.testing.assert_array_equal(original[name], copy[name])


def test_parts_model_setting_selects_the_springs_and_the_digest(tmp_path):
    path = write_modified_model(tmp_path, "stiffness", lambda values: 2 * values)
    default, custom = Settings(appearance="hog"), Settings(appearance="hog", parts_model=str(path))
    expected_stiffness = 2 * registry.load_springs(default).stiffness
    assert registry.load_springs(custom).stiffness == pytest.approx(expected_stiffness)
    default_digest = registry.get_provenance(default)["weights"]["parse.npz"]
    assert registry.get_provenance(custom)["weights"]["custom.npz"] != default_digest


@pytest.mark.parametrize(
    ("name", "modify", "cause"),
    [
        ("format", lambda _: 2, "has format 2"),
        ("parts", lambda names: names[::-1], "its parts are not"),
        ("filters", lambda values: values[..., 1:], "filters is not"),
        ("bias", lambda values: values * np.nan, "bias is not"),
        ("stiffness", lambda values: -values, "negative"),
        ("seen", lambda _: None, "seen"),
        ("person", lambda values: values.astype(object), "plain arrays"),
    ],
)
def test_invalid_model_is_rejected_with_the_cause(tmp_path, name, modify, cause):
    with pytest.raises(InputError, match=cause):
        load_model(write_modified_model(tmp_path, name, modify))


@pytest.mark.parametrize("end_index", [0, 2, 1000, -30])
def test_truncated_file_is_rejected(tmp_path, end_index):
    (path := tmp_path / "truncated.npz").write_bytes(DEFAULT_MODEL_PATH.read_bytes()[:end_index])
    with pytest.raises(InputError, match="not a model"):
        load_model(path)


def test_missing_file_error_names_the_setting(tmp_path):
    with pytest.raises(InputError, match=r"parts_model .*No such file"):
        registry.load_model(Settings(appearance="hog", parts_model=str(tmp_path / "missing.npz")))


def test_a_model_that_unpacks_to_over_the_limit_is_refused(tmp_path):
    np.savez_compressed(tmp_path / "huge.npz", filters=np.zeros(33_000_000, np.uint8))
    with pytest.raises(InputError, match="limit of 32 MB"):
        load_model(tmp_path / "huge.npz")
