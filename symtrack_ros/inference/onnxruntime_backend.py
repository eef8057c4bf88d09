"""The ONNX Runtime implementation of `Network`, for NVIDIA GPUs."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from typing import Any

import numpy as np
import onnx

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference import onnx_graph
from symtrack_ros.inference.onnx_conversion import prepare_onnx_file
from symtrack_ros.inference.spec import NetworkSpec
from symtrack_ros.inference.weights import get_cache_directory

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # otherwise the import starts to send usage events

import onnxruntime as ort

PROVIDERS = {
    "CPU": "CPUExecutionProvider",
    "CUDA": "CUDAExecutionProvider",
    "TENSORRT": "TensorrtExecutionProvider",
}
FATAL_SEVERITY = 4  # errors are raised, and need not be logged too
BATCH_TOLERANCE = 0.01  # of an output's largest magnitude, between a crop in a batch and alone


class OnnxRuntimeNetwork:
    """Runs up to `max_batch_size` crops at once. On a CPU it uses one thread."""

    def __init__(self, spec: NetworkSpec, device: str, max_batch_size: int) -> None:
        check_device(device)
        self._padding, self._device = spec.padding, device
        model = _load_model(spec)
        crop_shape = [axis.dim_value for axis in onnx_graph.get_input(model).type.tensor_type.shape.dim[1:]]
        self._inputs = np.random.default_rng(0).integers(
            256, size=(max_batch_size, *crop_shape), dtype=np.uint8
        )
        if max_batch_size > 1:
            onnx_graph.free_batch_axis(model)
            if self._load_batched_model(model):
                return
            model, self._inputs = _load_model(spec), self._inputs[:1]
        self._session = _create_session(model, device)
        self._run_session(self._inputs)
        if max_batch_size > 1:
            logging.warning("%s has a fixed batch size, so people take one run each", spec.path)

    def __call__(self, image: Array, region: Region) -> list[Array]:
        return next(self.run_batch([(image, region)]))

    def run_batch(self, crops: Sequence[tuple[Array, Region]]) -> Iterator[list[Array]]:
        for start in range(0, len(crops), len(self._inputs)):
            chunk = crops[start : start + len(self._inputs)]
            for (image, region), buffer in zip(chunk, self._inputs, strict=False):
                region.fill_crop(image, buffer, self._padding)
            yield from map(list, zip(*self._run_session(self._inputs[: len(chunk)]), strict=True))

    def _run_session(self, inputs: Array) -> list[Array]:
        try:
            outputs = self._session.run(None, {onnx_graph.INPUT_NAME: inputs})
        except Exception as error:  # ONNX Runtime's errors have no other common base
            raise RuntimeError(f"ONNX Runtime failed on the device {self._device}: {error}") from error
        return [np.asarray(output, np.float32) for output in outputs]

    def _load_batched_model(self, model: onnx.ModelProto) -> bool:
        """Return whether a crop has the same outputs in a batch as alone."""
        with suppress(InputError, RuntimeError):
            self._session = _create_session(model, self._device)
            # TensorRT builds an engine for each size outside the range so far, so the extremes come first.
            batched, single = self._run_session(self._inputs), self._run_session(self._inputs[-1:])
            if self._device.upper() != "CPU":  # CUDA selects its kernels in the first run of each size
                for size in range(2, len(self._inputs)):
                    self._run_session(self._inputs[:size])
            return all(
                len(batch) == len(self._inputs)
                and np.abs(batch[-1] - alone[0]).max() <= BATCH_TOLERANCE * max(np.abs(alone).max(), 0.1)
                for batch, alone in zip(batched, single, strict=True)
            )
        return False


def check_device(device: str) -> None:
    """`device` is a key of PROVIDERS in any case, optionally with a GPU's index, as in "CUDA:1"."""
    name, separator, index = device.upper().partition(":")
    if name not in PROVIDERS or (separator and not index.isdecimal()):
        raise InputError(
            f"setting device is {device!r}, but ONNX Runtime takes CPU, CUDA[:N] or TensorRT[:N]"
        )
    if PROVIDERS[name] not in (available := ort.get_available_providers()):
        raise InputError(
            f"setting device is {device!r}, but this build of ONNX Runtime has only {', '.join(available)}: "
            "replace the package onnxruntime by onnxruntime-gpu"
        )


def _load_model(spec: NetworkSpec) -> onnx.ModelProto:
    model = onnx.load(spec.path if spec.input_shape else prepare_onnx_file(spec), format="protobuf")
    file_shape = tuple(axis.dim_value for axis in onnx_graph.get_input(model).type.tensor_type.shape.dim)
    onnx_graph.add_preprocessing(model, spec.input_shape or file_shape, spec.normalization)
    return model


def _list_providers(device: str) -> list[tuple[str, dict[str, Any]]]:
    name, _, index = device.upper().partition(":")
    if name == "CPU":
        return [(PROVIDERS[name], {})]
    gpu = {"device_id": int(index or 0)}
    cuda = PROVIDERS["CUDA"], gpu | {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": 0}
    if name == "CUDA":
        return [cuda]
    cache_directory = get_cache_directory() / "tensorrt"
    cache_directory.mkdir(parents=True, exist_ok=True)
    return [  # CUDA takes the layers that TensorRT lacks
        (
            PROVIDERS[name],
            gpu | {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache_directory)},
        ),
        cuda,
    ]


def _create_session(model: onnx.ModelProto, device: str) -> Any:
    """Raise where ONNX Runtime would fall back to another provider."""
    options, providers = ort.SessionOptions(), _list_providers(device)
    options.intra_op_num_threads, options.log_severity_level = 1, FATAL_SEVERITY
    if device.upper() != "CPU":
        with redirect_stdout(sys.stderr):  # standard output may be carrying records
            ort.preload_dlls()  # finds CUDA and cuDNN, if pip installed them
    try:
        session = ort.InferenceSession(model.SerializeToString(), options, providers, enable_fallback=False)
    except Exception as error:
        cause = " ".join(str(error).split())
        raise InputError(f"ONNX Runtime cannot load the network on the device {device}: {cause}") from error
    if session.get_providers()[0] != providers[0][0]:
        raise InputError(
            f"setting device is {device!r}, but {providers[0][0]} did not start; "
            "are the GPU, its driver and the libraries that ONNX Runtime requires installed?"
        )
    return session
