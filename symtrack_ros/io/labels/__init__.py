"""Keypoint labels: reading COCO files, and exporting for CVAT."""
