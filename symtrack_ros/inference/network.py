"""The interface through which models run networks. Only this module selects the runtime."""

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Protocol

from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference import openvino_backend
from symtrack_ros.inference.spec import NetworkSpec

NVIDIA_DEVICES = ("CUDA", "TENSORRT")


class Network(Protocol):
    def __call__(self, image: Array, region: Region) -> list[Array]:
        """Run on `region` of an (H, W, 3) uint8 BGR `image`, resampled to the input size.

        Returns one float32 array for each of `NetworkSpec.outputs`. The next call overwrites them.
        """

    def run_batch(self, crops: Sequence[tuple[Array, Region]]) -> Iterator[list[Array]]:
        """Yield the outputs for each image and region of `crops`. Each item may overwrite the one before."""


def load_network(spec: NetworkSpec, settings: Settings, is_batched: bool = False) -> Network:
    """Compile `spec` for the settings' runtime, device and precision.

    A network that `is_batched` is prepared for the crops of all tracked people in one `run_batch`.
    """
    precision = resolve_precision(settings)
    if not _uses_onnxruntime(settings):
        return openvino_backend.OpenVinoNetwork(spec, settings.device, precision)
    max_batch_size = min(settings.max_people, settings.people.follow_runs) if is_batched else 1
    return _import_onnxruntime_backend().OnnxRuntimeNetwork(spec, settings.device, max_batch_size)


def resolve_precision(settings: Settings) -> str:
    """Return what `settings.precision`, which may be "auto", means on `settings.device`."""
    if not _uses_onnxruntime(settings):
        return openvino_backend.select_precision(settings.device, settings.precision)
    if settings.precision not in ("f32", "auto"):
        raise InputError(
            f"setting precision is {settings.precision!r}, but ONNX Runtime allows only 'f32' or 'auto'"
        )
    return "f32"


def _uses_onnxruntime(settings: Settings) -> bool:
    if settings.runtime == "auto":
        return settings.device.upper().startswith(NVIDIA_DEVICES)
    return settings.runtime == "onnxruntime"


def _import_onnxruntime_backend() -> ModuleType:
    try:
        from symtrack_ros.inference import onnxruntime_backend
    except ImportError as error:
        remedy = "`pip install onnx onnxruntime-gpu`, or onnxruntime for the CPU"
        raise InputError(
            f"the settings device and runtime require ONNX Runtime ({error}): {remedy}"
        ) from error
    return onnxruntime_backend
