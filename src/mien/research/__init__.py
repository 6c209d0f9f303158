"""Training, evaluation and the papers: the only part of mien that imports PyTorch."""
