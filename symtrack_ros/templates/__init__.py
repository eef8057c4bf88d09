"""Image patches on limbs, and their matching across time or across a stereo pair."""
