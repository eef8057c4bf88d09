"""The three sizes of the landmark network."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from symtrack_ros.inference.perceptron import Perceptron

TRAINED_DIRECTORY = Path(__file__).with_name("trained")


@dataclass(frozen=True)
class Variant:
    """The shapes are (channels, H, W). bench/train_*.py write the files of `get_path`."""

    name: str
    sha256: str
    feature_map_shape: tuple[int, int, int]  # the encoder's skip connection to the heat-map decoder
    coarse_map_shape: tuple[int, int, int]  # the input of the regression branch
    summary_map_shape: tuple[int, int, int]  # a late layer of that branch
    # These give the three maps the spread that they have in the full network.
    map_gains: tuple[float, float, float] = (1, 1, 1)

    @property
    def file_name(self) -> str:
        return f"pose_landmark_{self.name}.tflite"

    def get_path(self, name: str) -> Path:
        """`name` is "adapter", "int8" or that of a score."""
        return TRAINED_DIRECTORY / self.name / f"{name}.npz"


LITE = Variant(
    "lite",
    "f17bfbecadb61c3be1baa8b8d851cc6619c870a87167b32848ad20db306b9d61",
    (56, 16, 16),
    (192, 8, 8),
    (192, 2, 2),
    map_gains=(0.75, 1, 1),
)
FULL = Variant(
    "full",
    "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
    (88, 16, 16),
    (288, 8, 8),
    (288, 2, 2),
)
HEAVY = Variant(
    "heavy",
    "59e42d71bcd44cbdbabc419f0ff76686595fd265419566bd4009ef703ea8e1fe",
    (160, 16, 16),
    (288, 8, 8),
    (288, 2, 2),
    map_gains=(0.25, 0.27, 0.7),
)
VARIANTS = {"blazepose_lite": LITE, "blazepose": FULL, "blazepose_heavy": HEAVY}  # by `settings.appearance`


def list_variants(appearance: str) -> tuple[Variant, ...]:
    """Return the networks that the setting `appearance` runs."""
    variant = VARIANTS.get(appearance)
    return () if not variant else (FULL, HEAVY) if variant is HEAVY else (variant,)


@cache
def load_score(variant: Variant, name: str) -> Perceptron:
    return Perceptron.load(variant.get_path(name))
