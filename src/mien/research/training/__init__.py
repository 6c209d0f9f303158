"""Train and export the networks. This is the only package that imports PyTorch."""
