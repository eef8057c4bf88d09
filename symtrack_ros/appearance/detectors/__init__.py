"""Person detectors, which any network's appearance model can use."""
