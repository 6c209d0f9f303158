"""Alignment, embedders, crops and quality: from a located face to numbers."""
