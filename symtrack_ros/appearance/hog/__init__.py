"""Yang and Ramanan's flexible mixture of parts on HOG features."""
