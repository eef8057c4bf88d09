"""The appearance term of equation 7: the protocol in `model`, and a subpackage for each implementation."""
