"""The dynamic Bayesian network that follows upper bodies at camera rate, in 2D and 3D."""
