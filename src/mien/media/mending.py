"""Rebuild a file that a decoder refused, without the metadata or the ending that may be to blame.

Nothing here makes up pixels. Each function gives the new content, and such metadata as it could
save, under the keys of Pillow's `info`.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

Mended = tuple[bytes, dict[str, bytes]]

MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
"""A JPEG marker that starts a segment or ends the picture."""

FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
TABLES = frozenset({0xC4, 0xCC, 0xDB, 0xDD})
SCAN, END = 0xDA, b"\xff\xd9"
XMP = b"http://ns.adobe.com/xap/1.0/\0"

PIXEL_TAGS = frozenset(
    {*range(254, 260), 262, 266, 273, 274, 277, 278, 279, 284, 292, 293, 317, 320}
    | {*range(322, 326), 332, 338, 339, 347, *range(512, 522), 529, 530, 531, 532, 34675}
)
"""The TIFF tags that say where the pixels are and what they mean."""


def segments(content: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each JPEG segment. A scan's includes its pixels."""
    end = 2
    while (found := MARKER.search(content, end)) and found[0] != END:
        start = found.start()
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if found[0][1] == SCAN:
            end = after.start() if (after := MARKER.search(content, end)) else len(content)
        yield found[0][1], start, end


def jpeg(content: bytes) -> Mended:
    """The tables and scans, and an end marker. Whether they hold every pixel is not known yet."""
    info: dict[str, bytes] = {}
    kept, profile = [content[:2]], {}
    scanned = one_scan = False
    for marker, start, end in segments(content):
        whole, body = content[start:end], content[start + 4 : end]
        if scanned and (one_scan or (marker not in TABLES and marker != SCAN)):
            break  # a trailer, where the end marker should be
        if marker == SCAN:
            scanned = True
            kept.append(whole)
        elif marker in FRAMES:
            one_scan = marker < 0xC2 and not is_split(content, body[5])
            kept.append(whole)
        elif marker in TABLES or (body.startswith((b"Adobe", b"JFIF")) and len(body) >= 12):
            kept.append(whole)
        elif body.startswith(b"Exif\0\0"):
            info.setdefault("exif", body)
        elif body.startswith(XMP):
            info["xmp"] = body.removeprefix(XMP)
        elif body.startswith(b"ICC_PROFILE\0"):
            profile[body[12:13]] = body[14:]
    if profile:
        info["icc_profile"] = b"".join(profile[number] for number in sorted(profile))
    last = kept.pop().rstrip(b"\xff")
    if last.endswith(bytes(16)):  # space that a copy reserved, and perhaps never filled
        last = last.rstrip(b"\0") + b"\0"
    return b"".join([*kept, last, END]), info


def is_split(content: bytes, channels: int) -> bool:
    """Whether a JPEG's first scan lacks some of its channels."""
    first = next((start for marker, start, _ in segments(content) if marker == SCAN), None)
    return first is not None and content[first + 4] < channels


def with_noise(content: bytes) -> bytes:
    """A mended JPEG with more data before its end, which changes it only if it lacks pixels."""
    noise = bytes(range(1, 255)) * 4
    return content[:-2] + noise + b"".join(bytes([255, 0xD0 + n]) + noise for n in range(8)) + END


def png(content: bytes) -> Mended:
    """The chunks that hold pixels."""
    kept, info, start = [content[:8]], {}, 8
    while start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        body = content[start + 8 : start + 8 + length]
        with suppress(zlib.error):
            if kind in (b"IHDR", b"PLTE", b"tRNS", b"IDAT"):
                kept.append(content[start : start + 12 + length])
            elif kind == b"eXIf":
                info["exif"] = body
            elif kind == b"iCCP":
                packed = body.partition(b"\0")[2][1:]
                info["icc_profile"] = zlib.decompressobj().decompress(packed, 1 << 24)
            elif body.startswith(b"XML:com.adobe.xmp\0\0"):
                info["xmp"] = body[body.find(b"<") :]
        start += 12 + length
    return b"".join(kept), info


def webp(content: bytes) -> Mended:
    """The whole chunks, under a true length."""
    kept, start = [b"WEBP"], 12
    while start + 8 <= len(content):
        kind, length = struct.unpack_from("<4sI", content, start)
        if start + 8 + length > len(content) or not kind.strip().isalnum():
            break
        kept.append(content[start : start + 8 + length] + bytes(length % 2))
        start += 8 + length + length % 2
    return b"RIFF" + struct.pack("<I", sum(map(len, kept))) + b"".join(kept), {}


def heif(content: bytes) -> Mended:
    """A HEIC or AVIF file whose EXIF and XMP items are of a type that no decoder knows."""
    return re.sub(rb"(?s)(infe\x02.{7})(?:Exif|mime)", rb"\1none", content), {}


def tiff(content: bytes) -> Mended:
    """A TIFF in which every tag but `PIXEL_TAGS` is an empty private one."""
    order, is_big = "<" if content.startswith(b"II") else ">", b"+" in content[2:4]
    counter, pointer = (struct.Struct(order + code) for code in ("QQ" if is_big else "HI"))
    entry = struct.Struct(order + ("HHQ8x" if is_big else "HHI4x"))
    mended, place, seen = bytearray(content), pointer.size, {0}
    with suppress(struct.error):
        while (start := pointer.unpack_from(content, place)[0]) not in seen:
            seen.add(start)
            place = start + counter.size
            for _ in range(counter.unpack_from(content, start)[0]):
                if entry.unpack_from(content, place)[0] not in PIXEL_TAGS:
                    entry.pack_into(mended, place, 65000, 1, 0)
                place += entry.size
    return bytes(mended), {}
