"""Camera models, rigid transforms, capsules and image regions."""
