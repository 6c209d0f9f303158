"""Face tags in XMP: read MWG and Microsoft regions, and write MWG regions to a sidecar.

An area is a region's (left, top, right, bottom) as shares of the stored picture, before its EXIF
orientation. A `Region`'s box is in mien's coordinates.
"""

import math
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from xml.dom.minidom import Document, Element

import numpy as np

from mien.errors import DataError
from mien.faces import Box, iou
from mien.media import packets
from mien.media.decoders import turned
from mien.media.images import Source, header_of
from mien.media.packets import add, child, items, value
from mien.media.pictures import Header

NOTE = "mwg-rs:Description"
GUESSED, CONFIRMED = "Guessed by mien: ", "Confirmed in mien: "
"""A region's description starts with one of these, and goes on with the name that mien wrote."""

SAME_REGION = 0.3
"""Boxes with this IoU mark one face, since programs frame faces differently."""

SAME_SHAPE = 0.03
"""Aspect ratios that differ by less than this share are those of one picture, perhaps resized."""


class SidecarError(DataError):
    """A sidecar cannot be read, or cannot be changed without harm."""


@dataclass(frozen=True)
class Region:
    """A named face. It is not `confirmed` if mien guessed it and nobody has renamed it since."""

    name: str
    box: Box
    confirmed: bool = True
    by_mien: bool = False


class Tag(NamedTuple):
    """A region, and where it stands in its packet."""

    region: Region
    element: Element
    is_mwg: bool


def oriented(area: Box, orientation: int, back: bool = False) -> Box:
    """An area of the stored picture as shares of the displayed one, or `back`."""
    left, top, right, bottom = area
    if orientation > 4 and not back:
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return (top, left, bottom, right) if orientation > 4 and back else (left, top, right, bottom)


def box_of(area: Box, header: Header) -> Box | None:
    """The box of an area, cut to the picture; None if nothing is left."""
    left, top, right, bottom = (min(max(s, 0), 1) for s in oriented(area, header.orientation))
    if not (all(map(math.isfinite, area)) and left < right and top < bottom):
        return None
    width, height = header.size
    return left * width - 0.5, top * height - 0.5, right * width - 0.5, bottom * height - 0.5


def area_of(box: Box, header: Header) -> Box:
    """The area of a box, cut to the picture."""
    left, top, right, bottom = (
        min(max((side + 0.5) / length, 0), 1)
        for side, length in zip(box, header.size * 2, strict=True)
    )
    return oriented((left, top, right, bottom), header.orientation, back=True)


def numbers(parent: Element | None, prefix: str, names: str) -> list[float]:
    """The fields with these one-letter names; NaN for each that is no number."""
    return [number(value(parent, f"{prefix}:{name}")) for name in names]


def number(text: str) -> float:
    """A number, with a point or a comma; or NaN."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def frame_of(regions: Element | None, header: Header) -> Header | None:
    """The header by which a list's areas are read; None if they were made for another crop.

    Some programs measure on the displayed picture, which shows in the dimensions that they give.
    """
    width, height = numbers(child(regions, "mwg-rs:AppliedToDimensions"), "stDim", "wh")
    if not (width > 0 and height > 0):
        return header
    for frame in (header, header._replace(orientation=1)):
        stored = turned(frame.size, frame.orientation)
        if math.isclose(width * stored[1], height * stored[0], rel_tol=SAME_SHAPE):
            return frame
    return None


def mwg_areas(regions: Element | None) -> Iterator[tuple[Element, Box]]:
    """The faces in an MWG list, whose areas are given by their centres."""
    size = numbers(child(regions, "mwg-rs:AppliedToDimensions"), "stDim", "wh")
    for item in items(child(regions, "mwg-rs:RegionList")):
        if value(item, "mwg-rs:Type").lower() not in ("face", ""):
            continue
        area = child(item, "mwg-rs:Area")
        x, y, w, h = numbers(area, "stArea", "xywh")
        if value(area, "stArea:unit") == "pixel" and all(size):
            x, y, w, h = x / size[0], y / size[1], w / size[0], h / size[1]
        yield item, (x - w / 2, y - h / 2, x + w / 2, y + h / 2)


def microsoft_areas(rdf: Element) -> Iterator[tuple[Element, Box]]:
    """The people in Microsoft's list, whose areas are given by their top-left corners."""
    for item in items(child(child(rdf, "MP:RegionInfo"), "MPRI:Regions")):
        with suppress(ValueError):  # somebody may be named without a place
            x, y, w, h = map(float, value(item, "MPReg:Rectangle").split(","))
            yield item, (x, y, x + w, y + h)


def guesses_in(rdf: Element, header: Header) -> list[Region]:
    """mien's own list of its guesses, which outlasts a program that rebuilds the regions."""
    guesses = []
    for item in items(child(rdf, "mien:Guesses")):
        with suppress(ValueError):
            left, top, right, bottom, name = packets.text(item).split(" ", 4)
            if box := box_of((float(left), float(top), float(right), float(bottom)), header):
                guesses.append(Region(name, box, False, True))
    return guesses


def lies_on(region: Region, others: Iterable[Region]) -> bool:
    """Whether a region marks the same face as one of the others."""
    boxes = np.array([other.box for other in others]).reshape(-1, 4)
    return bool((iou(np.array([region.box]), boxes) >= SAME_REGION).any())


def tags_in(document: Document, header: Header) -> list[Tag]:
    """A packet's named faces, MWG's first; none if they were made for another crop."""
    rdf = packets.root(document)
    regions = child(rdf, "mwg-rs:Regions")
    if (frame := frame_of(regions, header)) is None:
        return []
    guesses, tags = guesses_in(rdf, header), []
    for areas, field in (
        (mwg_areas(regions), "mwg-rs:Name"),
        (microsoft_areas(rdf), "MPReg:PersonDisplayName"),
    ):
        for item, area in areas:
            if (name := value(item, field)) and (box := box_of(area, frame)):
                note, region = value(item, NOTE), Region(name, box)
                if note == CONFIRMED + name:
                    region = replace(region, by_mien=True)
                elif note == GUESSED + name or lies_on(
                    region, (g for g in guesses if g.name == name)
                ):
                    region = replace(region, confirmed=False, by_mien=True)
                tags.append(Tag(region, item, field == "mwg-rs:Name"))
    return tags


def read_sidecar(path: Path) -> Document:
    """A sidecar; one without properties if it is missing or empty."""
    try:
        if not path.exists():
            return packets.parse(packets.EMPTY)
        if not path.is_file():
            raise ValueError("not a regular file")
        with path.open("rb") as file:
            content = file.read(packets.MAX_BYTES + 1)
        return packets.parse(content if content.strip() else packets.EMPTY)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"not XMP that can be read ({error})"
        raise SidecarError(f"{path}: {cause}") from error


def read_regions(photo: Source, sidecars: Iterable[str | os.PathLike[str]] = ()) -> list[Region]:
    """The named faces in a photo's sidecars and in the photo itself.

    The first of these in which another program has named a face is the last that is read, since
    that program's user may have removed the tags that the later ones hold. A tag outranks a guess.
    """
    header = header_of(photo)

    def documents() -> Iterator[Document]:
        yield from (read_sidecar(Path(path)) for path in sidecars)
        for content in header.xmp:
            with suppress(ValueError):  # bad metadata never costs the picture
                if b"Region" in content:
                    yield packets.parse(content)

    found: list[Region] = []
    for document in documents():
        tags = tags_in(document, header)
        mwg = [tag.region for tag in tags if tag.is_mwg]
        names = {region.name for region in mwg}  # digiKam writes each face in both forms
        more = [tag.region for tag in tags if not tag.is_mwg and tag.region.name not in names]
        regions = mwg + [region for region in more if not lies_on(region, mwg)]
        tagged = [region for region in regions if region.confirmed]
        found = [old for old in found if old.confirmed or not lies_on(old, tagged)]
        found += [region for region in regions if not lies_on(region, found)]
        if not all(region.by_mien for region in regions):
            break
    return found


def write_regions(
    photo: Source | Header,
    sidecar: str | os.PathLike[str],
    regions: Iterable[Region],
    remove: Callable[[Region], bool] | None = None,
) -> bool:
    """Put these regions in a sidecar in place of mien's earlier ones, and say if it changed.

    Everything else stays, except other programs' faces for which `remove` is true. A region that
    lies on a face of theirs that stays is left out.
    """
    header, path = photo if isinstance(photo, Header) else header_of(photo), Path(sidecar)
    document = read_sidecar(path)
    rdf = packets.root(document)
    before, listed = tags_in(document, header), child(rdf, "mwg-rs:Regions")
    stale = [tag for tag in before if tag.region.by_mien or (remove and remove(tag.region))]
    frame = frame_of(listed, header)
    if frame is None:
        stale = [Tag(Region("", (0, 0, 0, 0)), item, True) for item in own_items(listed)]
    theirs = [tag for tag in before if tag not in stale]
    cleaned = (clean(region, header) for region in regions)
    wanted = [region for region in cleaned if region and is_welcome(region, theirs)]
    guesses = [region for region in wanted if not region.confirmed]
    renamed = [tag for tag in theirs if value(tag.element, NOTE).startswith((GUESSED, CONFIRMED))]
    held = summary(tag.region for tag in stale), summary(guesses_in(rdf, header))
    if held == (summary(wanted), summary(guesses)) and not renamed:
        return False
    for tag in renamed:  # whose description would keep a wrong name, perhaps a forgotten one
        packets.unset(tag.element, NOTE)
    for tag in stale:
        packets.drop(tag.element)
    if listed and not items(child(listed, "mwg-rs:RegionList")):
        packets.drop(listed)
        listed, frame = None, header
    if wanted:
        if frame is None:
            raise SidecarError(f"{path}: its regions are for a picture of another shape")
        add_regions(listed or new_list(document, header), wanted, frame)
    note_guesses(document, guesses, header)
    replace_file(path, packets.serialised(document).encode())
    return True


def is_welcome(region: Region, theirs: list[Tag]) -> bool:
    """Whether a region can stand beside other programs' tags.

    It may repeat one of Microsoft's, for MWG's readers. Nobody who is tagged is also guessed.
    """
    if not region.confirmed and any(tag.region.name == region.name for tag in theirs):
        return False
    rivals = (tag.region for tag in theirs if tag.is_mwg or tag.region.name != region.name)
    return not lies_on(region, rivals)


def own_items(regions: Element | None) -> Iterator[Element]:
    """The items of an MWG list that are as mien wrote them."""
    for item, _ in mwg_areas(regions):
        name = value(item, "mwg-rs:Name")
        if value(item, NOTE) in (GUESSED + name, CONFIRMED + name):
            yield item


def clean(region: Region, header: Header) -> Region | None:
    """A region as it would be read back; None if it has no name or lies outside the picture."""
    name = packets.ILLEGAL.sub("\ufffd", region.name).strip()
    box = box_of(written(area_of(region.box, header)), header)
    return Region(name, box, region.confirmed, True) if name and box else None


def written(area: Box) -> Box:
    """An area whose centre and sides are exact in six decimals."""
    left, top, right, bottom = (round(side, 5) for side in area)
    return left, top, right, bottom


def summary(regions: Iterable[Region]) -> list[tuple[str, bool, bool, list[float]]]:
    """What must differ for a sidecar to be written."""
    return sorted(
        (each.name, each.confirmed, each.by_mien, [round(side + 1e-7, 2) for side in each.box])
        for each in regions
    )


def new_list(document: Document, header: Header) -> Element:
    """Add an empty MWG list for the stored picture."""
    regions = packets.add_property(document, "mwg-rs:Regions", "stArea", "stDim", struct=True)
    dimensions = add(regions, "mwg-rs:AppliedToDimensions", struct=True)
    width, height = turned(header.size, header.orientation)
    for name, content in (("w", width), ("h", height), ("unit", "pixel")):
        add(dimensions, f"stDim:{name}", str(content))
    add(add(regions, "mwg-rs:RegionList"), "rdf:Bag")
    return regions


def add_regions(listed: Element, regions: Iterable[Region], frame: Header) -> None:
    """Add regions to an MWG list."""
    bag = packets.array(child(listed, "mwg-rs:RegionList"))
    assert bag is not None
    for region in regions:
        item = add(bag, "rdf:li", struct=True)
        add(item, "mwg-rs:Name", region.name)
        add(item, "mwg-rs:Type", "Face")
        add(item, NOTE, (CONFIRMED if region.confirmed else GUESSED) + region.name)
        area = add(item, "mwg-rs:Area", struct=True)
        left, top, right, bottom = area_of(region.box, frame)
        sides = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        for name, share in zip("xywh", sides, strict=True):
            add(area, f"stArea:{name}", f"{share:.6f}")
        add(area, "stArea:unit", "normalized")


def note_guesses(document: Document, guesses: list[Region], header: Header) -> None:
    """Replace mien's own list of its guesses."""
    if old := child(packets.root(document), "mien:Guesses"):
        packets.drop(old)
    if guesses:
        bag = add(packets.add_property(document, "mien:Guesses"), "rdf:Bag")
        for guess in guesses:
            area = " ".join(f"{side:.5f}" for side in area_of(guess.box, header))
            add(bag, "rdf:li", f"{area} {guess.name}")


def replace_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, keeping its permissions and any link to it."""
    path = Path(os.path.realpath(path))
    if path.exists() and not os.access(path, os.W_OK):
        raise SidecarError(f"{path}: the file is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".mien-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # it is new, or its file system has no permissions
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
