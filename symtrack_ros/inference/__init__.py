"""Neural network inference, and the download of weights."""
