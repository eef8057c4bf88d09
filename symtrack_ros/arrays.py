"""The array type of all annotations; docstrings give the shapes and units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def to_readonly(image: Array) -> Array:
    """Return a contiguous read-only view, so that one compiled signature serves every kind of buffer."""
    pixels = np.ascontiguousarray(image).view()
    pixels.flags.writeable = False
    return pixels
