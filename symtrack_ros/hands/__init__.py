"""The hand stage: 21 points of each hand, its side and owner, and a 3D model fitted to them."""
