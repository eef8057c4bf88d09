"""Any top-down COCO-17 network as an appearance model. Its scores need only the peaks of the outputs."""
