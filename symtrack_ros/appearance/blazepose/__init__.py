"""BlazePose as an appearance model. Only this package knows its outputs and learned scores."""
