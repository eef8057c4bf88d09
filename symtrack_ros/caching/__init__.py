"""The disk cache of results, and the fingerprints that make its keys."""
