"""Blur every face in a photo but those of the people in a gallery.

python examples/blur_strangers.py family.mien party.jpg shareable.jpg
"""

import sys

from PIL import ImageFilter

import mien

gallery_file, photo, result = sys.argv[1:]
with mien.Gallery(gallery_file) as gallery:
    # A missed face is the costly mistake here, so doubtful and small ones count too.
    faces = gallery.identify(photo, min_confidence=0.2, min_face=12)
image = mien.draw(photo, [])  # upright, and without its metadata
for face in faces:
    if face.name is None:
        box = tuple(round(side) for side in face.box)
        image.paste(image.crop(box).filter(ImageFilter.GaussianBlur(face.size / 5)), box)
image.save(result)
