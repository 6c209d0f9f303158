"""Follow faces through video."""
