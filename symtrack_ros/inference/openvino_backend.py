"""The OpenVINO implementation of `Network`."""

import platform
from collections.abc import Iterator, Sequence
from typing import Any

from symtrack_ros.arrays import Array
from symtrack_ros.caching.disk_cache import DiskCache
from symtrack_ros.caching.fingerprints import describe_files
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference.graph import build_model, get_core, ov
from symtrack_ros.inference.quantization import quantize_model
from symtrack_ros.inference.spec import NetworkSpec, Normalization, is_channels_first

SINGLE_THREAD_OPTIONS = {"INFERENCE_NUM_THREADS": 1, "NUM_STREAMS": 1, "ENABLE_CPU_PINNING": False}


class OpenVinoNetwork:
    """Crops directly into the input tensor. On a CPU it uses one thread, where a batch would gain nothing."""

    def __init__(self, spec: NetworkSpec, device: str, precision: str) -> None:
        is_cached = device == "CPU" and spec.path.suffix == ".tflite"  # a user's file may have companions
        compiled = (
            _load_cached_model(spec, precision) if is_cached else _compile_spec(spec, device, precision)
        )
        self._request = compiled.create_infer_request()
        self.crop, self._padding = self._request.get_input_tensor().data[0], spec.padding

    def __call__(self, image: Array, region: Region) -> list[Array]:
        region.fill_crop(image, self.crop, self._padding)
        return [batch[0] for batch in self._request.infer(share_outputs=True).to_tuple()]

    def run_batch(self, crops: Sequence[tuple[Array, Region]]) -> Iterator[list[Array]]:
        return (self(*crop) for crop in crops)


def compile_model(model: Any, normalization: Normalization, device: str, precision: str) -> Any:
    return get_core().compile_model(
        _add_preprocessing(model, normalization), device, _build_options(device, precision)
    )


def _compile_spec(spec: NetworkSpec, device: str, precision: str) -> Any:
    model = build_model(spec)
    if precision == "int8" and spec.int8_statistics:
        quantize_model(model, spec.int8_statistics)
    return compile_model(model, spec.normalization, device, precision)


def _load_cached_model(spec: NetworkSpec, precision: str) -> Any:
    """Importing takes a tenth of the time of compiling. OpenVINO's own cache would not skip our edits."""
    core, cache = get_core(), DiskCache("networks")
    processor = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    key = spec, describe_files([spec.path, spec.adapter, spec.int8_statistics]), precision, processor
    if not (blob := cache.load_value(key)):
        blob = _compile_spec(spec, "CPU", precision).export_model().getvalue()
        cache.store_value(key, blob)
        cache.evict_entries()
    return core.import_model(blob, "CPU", _build_options("CPU", precision))


def _build_options(device: str, precision: str) -> dict[str, Any]:
    options: dict[str, Any] = {"INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32"}
    return options | (SINGLE_THREAD_OPTIONS if device == "CPU" else {})


def select_precision(device: str, requested: str) -> str:
    """Return `requested`, or for "auto" the first of bf16, int8 and f32 that `device` supports."""
    core = get_core()
    try:
        has_bf16 = "BF16" in core.get_property(device, "OPTIMIZATION_CAPABILITIES")
    except RuntimeError as error:
        devices = ", ".join(core.available_devices)
        raise InputError(f"setting device is {device!r}, but OpenVINO has only {devices}") from error
    has_int8 = device == "CPU" and platform.machine() == "x86_64"  # the quantization is for these kernels
    supported = [*["bf16"] * has_bf16, *["int8"] * has_int8, "f32"]
    if requested not in (*supported, "auto"):
        choices = ", ".join(map(repr, supported))
        raise InputError(
            f"setting precision is {requested!r}, but the device {device} allows only {choices} or 'auto'"
        )
    return supported[0] if requested == "auto" else requested


def _add_preprocessing(model: Any, normalization: Normalization) -> Any:
    """Make `model` accept (1, H, W, 3) uint8 BGR, by converting that inside the graph."""
    layout = "NCHW" if is_channels_first(tuple(model.input().shape)) else "NHWC"
    processor = ov.preprocess.PrePostProcessor(model)
    processor.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    processor.input().model().set_layout(ov.Layout(layout))
    steps = processor.input().preprocess().convert_element_type(ov.Type.f32)
    if not normalization.is_bgr:
        steps.reverse_channels()
    steps.mean(list(normalization.mean)).scale(list(normalization.std))
    for index in range(len(model.outputs)):
        processor.output(index).tensor().set_element_type(ov.Type.f32)
    return processor.build()
