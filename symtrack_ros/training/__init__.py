"""Training of the HOG mixture of parts."""
