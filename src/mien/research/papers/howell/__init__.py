"""Howell and Buxton (1995), Invariance in RBF Neural Networks in Human Face Classification."""
