"""Hide the faces in photos and video."""
