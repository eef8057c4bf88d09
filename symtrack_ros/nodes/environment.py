"""Process-wide configuration of a node: library defaults, the Fast DDS profile and the memory allocator."""

import ctypes
import gc
from contextlib import suppress

from symtrack_ros.environment import set_library_defaults
from symtrack_ros.nodes import middleware

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def configure_process(is_playback: bool = False) -> None:
    """Call before importing ROS and NumPy. The user's settings in the environment are kept."""
    set_library_defaults()
    if is_playback:  # a robot on the network must not receive recorded data as if it were live
        middleware.restrict_discovery_to_localhost()
    middleware.select_dds_profile()
    _raise_malloc_thresholds()


def release_startup_memory() -> None:
    """Exclude the objects created so far from garbage collection, and return the compiler's freed heap."""
    gc.freeze()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _raise_malloc_thresholds() -> None:
    """By default glibc unmaps each freed image, and the next one's page faults cost more than its copy."""
    with suppress(AttributeError):
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
