"""The locations that parts can take: one pyramid level, over a part of the image."""

import math
from dataclasses import dataclass, replace

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, apply_affine

BODY_CELLS = 32  # cells per body length
REGION_SCALE = 1.3  # the side of a person's region, in body lengths


@dataclass(frozen=True)
class Grid:
    cell_to_image: Array  # (2, 3) affine map from (column, row) to image px
    width: int  # cells
    height: int

    @classmethod
    def from_region(cls, region: Region, size: float) -> "Grid":
        """Cover `region` with cells for a body length of `size` px."""
        cell_count = max(round(BODY_CELLS * region.side / size), 1)
        rounded_region = replace(region, side=cell_count * size / BODY_CELLS)
        return cls(rounded_region.compute_crop_to_image(cell_count), cell_count, cell_count)

    @property
    def cell_size(self) -> float:
        """The side of a cell, in image px."""
        return math.hypot(*self.cell_to_image[0, :2])

    def to_pixels(self, cells: Array) -> Array:
        return apply_affine(self.cell_to_image, cells)

    def to_cells(self, pixels: Array) -> Array:
        return (pixels - self.cell_to_image[:, 2]) @ self.cell_to_image[:, :2] / self.cell_size**2

    def crop_to_points(self, pixels: Array, margin: int) -> "Grid":
        """Keep the cells within `margin` cells of the bounding box of the (N, 2) `pixels`; at least one."""
        cells, last_cell = np.rint(self.to_cells(pixels)), (self.width - 1, self.height - 1)
        low, high = np.clip([cells.min(axis=0) - margin, cells.max(axis=0) + margin], 0, last_cell)
        width, height = (high - low + 1).astype(int).tolist()
        return Grid(np.column_stack([self.cell_to_image[:, :2], self.to_pixels(low)]), width, height)
