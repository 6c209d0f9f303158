"""Draw faces on a picture."""

from collections.abc import Sequence
from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont

from mien.faces import Face
from mien.media.colours import in_srgb
from mien.media.images import Source, load

NAMED, UNKNOWN, FOUND = "#35d07f", "#ff9f1c", "#4cc9f0"

FONTS = ("Arial Unicode.ttf", "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf", "msyh.ttc", "arial.ttf")
"""System fonts that cover more scripts than Pillow's own."""


@lru_cache(256)
def font_for(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The first font that has a shape for each character."""
    for name in () if text.isascii() else FONTS:
        try:
            font = ImageFont.truetype(name, size)
        except OSError:
            continue
        missing = bytes(font.getmask("\uffff"))
        if all(bytes(font.getmask(character)) != missing for character in text if character != " "):
            return font
    return ImageFont.load_default(size)


def caption(face: Face) -> str:
    """The words above a face."""
    words = [f"#{face.track}"] if face.track is not None else []
    if face.name is not None:
        words.append(face.name)
    elif face.candidate is not None:
        words.append("unknown")
    elif face.group is not None:
        words.append(f"group {face.group}")
    return " ".join(words)


def draw(image: Source, faces: Sequence[Face], page: int | None = None) -> Image.Image:
    """A copy of the picture in sRGB, without metadata, showing each face's box, points and name.

    Of several pages it shows `page`, or else that of the first face, with the faces on it.
    """
    picture = load(image, page=page or (faces[0].page if faces else None))
    return annotated(in_srgb(picture.image, picture.profile), faces, picture.page)


def annotated(image: Image.Image, faces: Sequence[Face], page: int | None) -> Image.Image:
    """A copy of some pixels with the faces of their page drawn in."""
    canvas = image.copy()
    canvas.info.clear()
    pen = ImageDraw.Draw(canvas)
    for face in (face for face in faces if page is None or (face.page or page) == page):
        colour = NAMED if face.name is not None else FOUND if face.candidate is None else UNKNOWN
        line = max(1, round(face.size / 70), round(max(canvas.size) / 700))
        pen.rectangle(face.box, outline=colour, width=line)
        for point in face.landmarks.tolist():
            pen.circle(point, max(1, face.size / 70), fill=colour)
        if text := caption(face):
            font = font_for(text, max(11, round(face.size / 7), round(max(canvas.size) / 70)))
            _, _, width, height = pen.textbbox((0, 0), text, font)
            x, y = (
                max(min(face.box[0], canvas.width - width - 4), 0),
                max(face.box[1] - height - 3, 0),
            )
            pen.rectangle((x, y, x + width + 4, y + height + 3), fill=colour)
            pen.text((x + 2, y), text, "black", font)
    return canvas
