"""Reads the interface of a user's ONNX file, and describes it in error messages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference.graph import ov
from symtrack_ros.inference.network import Network, load_network
from symtrack_ros.inference.spec import NetworkSpec, Normalization, is_channels_first

Shape = tuple[int | None, ...]  # None is a dynamic axis
MAX_INPUT_SIDE = 4096  # px


@dataclass(frozen=True)
class OnnxFile:
    setting: str  # that names the file
    path: Path
    input_shape: tuple[int, ...]  # with a batch axis of 1
    output_names: tuple[str, ...]
    output_shapes: tuple[Shape, ...]
    first_channel_count: int | None  # of the input of the first convolution

    @property
    def input_size(self) -> tuple[int, int]:
        """The width and the height in px."""
        height, width = self.input_shape[2:] if is_channels_first(self.input_shape) else self.input_shape[1:3]
        return width, height

    def build_output_error(self, expected: str) -> InputError:
        found = _format_tensors(self.output_names, self.output_shapes)
        return InputError(
            f"{self.setting} {self.path}: for an input of {_format_shape(self.input_shape)}, "
            f"the outputs are {found}; expected {expected}"
        )

    def load_network(
        self, normalization: Normalization, padding: int, settings: Settings, is_batched: bool = False
    ) -> tuple[Network, list[Array]]:
        """Also returns the outputs for a gray image, whose shapes are not dynamic."""
        spec = NetworkSpec(self.path, normalization, input_shape=self.input_shape, padding=padding)
        try:
            network = load_network(spec, settings, is_batched)
            outputs = network(np.full((8, 8, 3), 128, np.uint8), Region.enclose_image(8, 8))
        except RuntimeError as error:
            raise InputError(f"{self.setting} {self.path} does not run: {_summarize_error(error)}") from error
        if not all(np.isfinite(output).all() for output in outputs):
            raise InputError(f"{self.setting} {self.path}: the outputs for a gray image are not finite")
        return network, outputs


def inspect_file(setting: str, name: str, default_size: tuple[int, int]) -> OnnxFile:
    """Read the file `name`. `default_size` (width, height) is for a graph that leaves its size open."""
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"{setting} {path}: no such file")
    try:
        frontend = ov.frontend.FrontEndManager().load_by_framework("onnx")
        model = frontend.convert(frontend.load(str(path)))
    except Exception as error:  # the frontend's errors have no other common base
        raise InputError(
            f"{setting} {path} is not a readable ONNX file: {_summarize_error(error)}"
        ) from error
    shapes = [_get_shape(item) for item in model.inputs]
    if not (input_shape := _resolve_input_shape(shapes, default_size)):
        found = _format_tensors([item.any_name for item in model.inputs], shapes)
        raise InputError(
            f"{setting} {path}: the inputs are {found}; expected one image of 1x3xHxW or 1xHxWx3, "
            f"with sides of at most {MAX_INPUT_SIDE}"
        )
    if not model.input().element_type.is_real():
        found = model.input().element_type.get_type_name()
        raise InputError(f"{setting} {path}: the input's type is {found}; expected f32 or f16")
    try:
        model.reshape(ov.PartialShape(list(input_shape)))
    except RuntimeError as error:
        cause = _summarize_error(error)
        raise InputError(f"{setting} {path} does not take {_format_shape(input_shape)}: {cause}") from error
    kernels = (node.input(1) for node in model.get_ordered_ops() if node.get_type_name() == "Convolution")
    return OnnxFile(
        setting,
        path,
        input_shape,
        tuple(output.any_name for output in model.outputs),
        tuple(map(_get_shape, model.outputs)),
        next((_get_shape(kernel)[1] for kernel in kernels), None),
    )


def _resolve_input_shape(shapes: list[Shape], default_size: tuple[int, int]) -> tuple[int, ...] | None:
    match shapes:
        case [(1 | None, 3, height, width)]:
            shape = 1, 3, height or default_size[1], width or default_size[0]
        case [(1 | None, height, width, 3)]:
            shape = 1, height or default_size[1], width or default_size[0], 3
        case _:
            return None
    return shape if max(shape) <= MAX_INPUT_SIDE else None


def _get_shape(tensor: ov.Output) -> Shape:
    shape = tensor.get_partial_shape()
    return (
        tuple(axis.get_length() if axis.is_static else None for axis in shape)
        if shape.rank.is_static
        else (None, None)
    )


def _format_shape(shape: Shape) -> str:
    return "x".join("?" if length is None else str(length) for length in shape) or "scalar"


def _format_tensors(names: Iterable[str], shapes: Sequence[Shape]) -> str:
    return ", ".join(f"{name} {_format_shape(shape)}" for name, shape in zip(names, shapes, strict=True))


def _summarize_error(error: Exception) -> str:
    """OpenVINO's messages begin with lines of source locations."""
    lines = [line for line in str(error).splitlines() if line.strip() and ".cpp:" not in line]
    return " ".join(lines)[:300] or type(error).__name__
