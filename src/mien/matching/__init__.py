"""The RBF network, its calibration, the decision and clustering: arrays in, arrays out."""
