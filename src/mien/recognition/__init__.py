"""Name faces: the RBF network, its calibration, the gallery, and grouping."""
