"""The `symtrack` command."""
