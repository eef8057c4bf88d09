"""Decoding of image messages."""
