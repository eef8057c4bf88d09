"""Depth at sites on a body, from a stereo pair or a depth image."""
