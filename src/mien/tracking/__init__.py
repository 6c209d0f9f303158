"""Follow faces through video: by `motion`, by `association` when lost, and by `identity`."""
