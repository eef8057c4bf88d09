"""RVL, the run-length code that `compressedDepth` offers besides PNG (Wilson, 2017)."""

import numba
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import check_image_size


def decode_rvl(data: memoryview) -> Array:
    """Return (H, W) uint16. `data` holds the width, the height and the code, in 32-bit words."""
    words = np.frombuffer(data, "<u4", len(data) // 4).copy()
    width, height = words[:2].tolist() if len(words) > 1 else (0, 0)
    check_image_size(width, height)
    values = np.zeros(width * height, np.uint16)
    if not _decode_runs(words[2:], values):
        raise InputError("the RVL depth image is corrupt or truncated")
    return values.reshape(height, width)


@numba.njit(cache=True)
def _read_varint(words: Array, nibble_index: int) -> tuple[int, int]:
    """Return the integer that starts at `nibble_index` (-1 if it is invalid), and the next one's index."""
    value = 0
    for shift in range(0, 33, 3):
        if nibble_index >= 8 * len(words):
            break
        bits = np.int64(words[nibble_index >> 3]) >> (28 - 4 * (nibble_index & 7))
        value |= int(bits & 7) << shift
        nibble_index += 1
        if not bits & 8:
            return value, nibble_index
    return -1, nibble_index


@numba.njit(cache=True)
def _decode_runs(words: Array, values: Array) -> bool:
    """Fill `values` from alternating runs of zeros and zigzag-coded differences. Return False if corrupt."""
    pixel_index = nibble_index = depth = 0
    while pixel_index < len(values):
        zero_count, nibble_index = _read_varint(words, nibble_index)
        nonzero_count, nibble_index = _read_varint(words, nibble_index)
        pixel_index += zero_count
        if zero_count < 0 or nonzero_count < 0 or pixel_index + nonzero_count > len(values):
            return False
        for _ in range(nonzero_count):
            code, nibble_index = _read_varint(words, nibble_index)
            if code < 0:
                return False
            depth += (code >> 1) ^ -(code & 1)
            values[pixel_index] = depth & 0xFFFF
            pixel_index += 1
    return True
