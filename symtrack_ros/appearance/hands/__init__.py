"""MediaPipe's hand networks: the palm detector, the re-crop network and the landmark network."""
