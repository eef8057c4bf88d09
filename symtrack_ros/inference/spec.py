"""What a model requires of a network file, independently of the runtime. Shapes omit the batch axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class NamedOutput:
    """An output tensor of the file.

    Either option rebuilds the last convolution before that tensor, and drops any reshape, transpose or
    activation after it. The result then has shape (channels, H, W), or (channels,) with `keep_f32`.
    """

    name: str
    channels: tuple[int, ...] | None = None  # compute only these channels, in this order
    keep_f32: bool = False  # compute the layer in f32 at any precision; only for a 1x1 result


@dataclass(frozen=True)
class IntermediateOutput:
    """The first feature map of this shape that is the input of a depthwise convolution."""

    shape: tuple[int, int, int]  # (channels, H, W)
    is_last_dense: bool = False  # instead, the last one that is the input of a dense convolution


@dataclass(frozen=True)
class Normalization:
    """The input is (pixel - mean) / std for pixels from 0 to 255, in the network's order of channels."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    is_bgr: bool = False

    def to_bgr(self) -> "Normalization":
        """Return this RGB normalization for a network that takes BGR."""
        return Normalization(self.mean[::-1], self.std[::-1], is_bgr=True)


UNIT_RANGE = Normalization((0.0,) * 3, (255.0,) * 3)
SYMMETRIC_RANGE = Normalization((127.5,) * 3, (127.5,) * 3)
BYTE_RANGE = Normalization((0.0,) * 3, (1.0,) * 3)
IMAGENET = Normalization((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))


@dataclass(frozen=True)
class NetworkSpec:
    """A network whose one input is a color image. Layers that no output depends on are not computed."""

    path: Path
    normalization: Normalization
    outputs: tuple[NamedOutput | IntermediateOutput, ...] = ()  # by default all of the file's
    adapter: Path | None = None  # a file of `adapter.save_updates`, which is added to the weights
    input_shape: tuple[int, ...] = ()  # with a batch axis of 1; required for an ONNX file
    padding: int | None = None  # the gray level outside the image; None replicates the border
    int8_statistics: Path | None = None  # for `quantization.quantize_model`; without them int8 means f32


def is_channels_first(input_shape: Sequence[int | None]) -> bool:
    """`input_shape` includes the batch axis."""
    return input_shape[1] == 3
