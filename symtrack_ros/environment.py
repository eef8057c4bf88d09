"""Environment variables that libraries read when they are imported."""

import os

LIBRARY_DEFAULTS = {
    # Failures are reported as one-line InputErrors instead.
    "OPENCV_LOG_LEVEL": "SILENT",
    "OPENCV_FFMPEG_LOGLEVEL": "-8",
    # The matrices are small, and idle BLAS threads busy-wait.
    "OPENBLAS_NUM_THREADS": "1",
}


def set_library_defaults() -> None:
    """Call before importing NumPy or OpenCV. A variable that the user has set keeps its value."""
    for name, value in LIBRARY_DEFAULTS.items():
        os.environ.setdefault(name, value)
