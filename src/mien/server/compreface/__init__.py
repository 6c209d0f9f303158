"""The routes of CompreFace 1.2, so that its clients work by changing the address."""
