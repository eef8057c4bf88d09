"""The tree-structured part model of equations 7 and 8: peaks, springs and max-marginals."""
