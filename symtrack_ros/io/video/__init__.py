"""Reading and writing videos and image directories."""
