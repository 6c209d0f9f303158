"""Pictures and video: reading, cutting, drawing and writing."""
