"""Low-rank updates of a network's convolutions, which fine-tune it at no cost per run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from symtrack_ros.arrays import Array


def enumerate_convolutions(model: Any) -> Iterator[tuple[str, Any]]:
    """Yield a key for each dense convolution of the OpenVINO `model`, and its node.

    The key is the depth in convolutions and the channel counts, because names vary between OpenVINO releases.
    """
    depths: dict[str, int] = {}
    for node in model.get_ordered_ops():
        is_convolution = node.get_type_name() == "Convolution"
        depth = max((depths[value.get_node().get_name()] for value in node.input_values()), default=0)
        depths[node.get_name()] = depth + is_convolution
        if is_convolution:
            output_count, input_count, *_ = node.input(1).get_shape()
            yield f"{depth}_{input_count}_{output_count}", node


def save_updates(path: Path, updates: dict[str, tuple[Array, Array]]) -> None:
    """`updates` has the factors (outputs, rank) and (rank, kernel size + 1) by key; see `load_updates`."""
    arrays = {f"{key}.{index}": pair[index] for key, pair in updates.items() for index in range(2)}
    np.savez(path, allow_pickle=False, **{name: array.astype(np.float16) for name, array in arrays.items()})


def load_updates(path: Path) -> dict[str, Array]:
    """Return by key what is added to each output channel's flattened kernel, and last to its bias.

    Rows beyond the convolution's channel count are new output channels. The product is computed in
    float64, because float32 sums depend on the number of BLAS threads, and the records would too.
    """
    with np.load(path) as arrays:
        keys = [name.removesuffix(".0") for name in arrays if name.endswith(".0")]
        products = {key: np.matmul(arrays[f"{key}.0"], arrays[f"{key}.1"], dtype=np.float64) for key in keys}
    return {key: product.astype(np.float32) for key, product in products.items()}
