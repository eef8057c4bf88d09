"""Validation, synchronization and joining of stamped streams."""
