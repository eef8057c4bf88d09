"""The dynamic Bayesian network, in 2D and 3D, for any `BodyModel`."""
