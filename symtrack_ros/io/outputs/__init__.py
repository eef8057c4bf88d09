"""Decides which existing files a command may replace, and replaces them only if it succeeds."""
