"""Conversions of rotations in which NaN means unknown. A quaternion is x, y, z, w."""

import numpy as np

from symtrack_ros.arrays import Array


def to_quaternions(matrices: Array) -> Array:
    """Convert (N, 3, 3) to (N, 4)."""
    quaternions, is_known = np.full((len(matrices), 4), np.nan), np.isfinite(matrices).all(axis=(1, 2))
    if is_known.any():
        from scipy.spatial.transform import Rotation  # slow to import, and a run without 3D has no rotation

        quaternions[is_known] = Rotation.from_matrix(matrices[is_known]).as_quat()
    return quaternions


def to_matrices(quaternions: Array) -> Array:
    """Convert (N, 4) to (N, 3, 3). A quaternion of 0 is unknown too."""
    matrices, is_known = np.full((len(quaternions), 3, 3), np.nan), np.abs(quaternions).max(axis=1) > 1e-6
    if is_known.any():
        from scipy.spatial.transform import Rotation

        matrices[is_known] = Rotation.from_quat(quaternions[is_known]).as_matrix()
    return matrices
