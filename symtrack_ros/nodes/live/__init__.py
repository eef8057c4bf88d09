"""The implementation of `symtrack live`: it runs the node processes, plays an input and records results."""
