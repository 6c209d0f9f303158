"""Behnke (2002), Learning Face Localization using Hierarchical Recurrent Networks."""
