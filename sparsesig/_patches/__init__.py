"""Groups of similar patches: finding them, filtering them, and putting the image together again.

Images here are float32 arrays of shape (channels, depth, rows, columns), in units of the noise.
"""
