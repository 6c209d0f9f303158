"""Find the pictures and videos under the paths that a user names."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from mien.media import formats
from mien.media.images import has_picture
from mien.media.outputs import COPIES, copies_in, is_within

HOUSEKEEPING = re.compile(
    r"""
    @eaDir | @Syno\w+ | @sharebin | @sharesnap | @tmp | \#recycle | \#snapshot      # Synology
    | @Recycle | @Recently-Snapshot | @__thumb | @Transcode | Network\ Recycle\ Bin.*  # QNAP
    | ~snapsho?t | @GMT-[-.\d]+ | trashbox | files_trashbin | files_versions     # other servers
    | \$Recycle\.Bin | (?-i:RECYCLE[DR]) | System\ Volume\ Information | FOUND\.\d{3}   # Windows
    | __MACOSX | Network\ Trash\ Folder | Temporary\ Items | Backups\.backupdb      # macOS
    | TheVolumeSettingsFolder | iPod\ Photo\ Cache
    | lost\+found | .+\.lrdata | THMBNL                               # Linux, Lightroom, Sony
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""The names of thumbnail, bin and snapshot folders, besides those that start with a dot."""

PREVIEWS = re.compile(
    r"\.(photos?library|aplibrary)[/\\](resources|private|Thumbnails|Previews)$"
    r"|[/\\]CaptureOne[/\\]Cache$"
)
"""The ends of the paths at which photo managers keep reduced copies."""

NOTES = frozenset({".xmp", ".json", ".aae", ".xml", ".pp3", ".dop", ".on1", ".thm"})
"""Files that accompany a photo or video, and are not worth opening. A .thm is a thumbnail."""

DEVELOPED = formats.JPEG | formats.HEIF
"""What a camera saves beside a raw file."""

NUMBERS = re.compile(r"([0-9]+)")

Sidecars = dict[str, os.DirEntry[str]]
Found = tuple[str, os.DirEntry[str] | OSError | None, bool, Sidecars | None]


class File(NamedTuple):
    """A picture, a video or a sidecar, as its folder lists it.

    Of a picture's `sidecars`, photo.jpg.xmp comes before photo.xmp.
    """

    path: str
    size: int
    mtime_ns: int
    is_video: bool = False
    sidecars: tuple["File", ...] = ()


@dataclass
class Skipped:
    """What a walk left out: how many of each kind, and the cause for each path out of reach."""

    kinds: Counter[str] = field(default_factory=Counter)
    unreachable: dict[str, str] = field(default_factory=dict)

    def lines(self) -> list[str]:
        """A line for each kind, for the end of a run."""
        return [
            f"passed over {count} {kind.replace('(s)', '' if count == 1 else 's')}"
            for kind, count in self.kinds.items()
        ]


def natural(path: str | PurePath) -> list[object]:
    """A sort key under which 2 comes before 10."""
    parts = NUMBERS.split(text := str(path))
    parts[1::2] = map(int, parts[1::2])
    return [parts, text]


def split(name: str) -> tuple[str, str]:
    """A file name's stem and suffix, in lower case."""
    stem, dot, suffix = name.lower().rpartition(".")
    return (stem, dot + suffix) if dot else (suffix, "")


def is_hidden(entry: os.DirEntry[str]) -> bool:
    """Whether a file manager would leave an entry out."""
    return entry.name.startswith(".") or (
        os.name == "nt"
        and bool(
            getattr(entry.stat(follow_symlinks=False), "st_file_attributes", 0)
            & stat.FILE_ATTRIBUTE_HIDDEN
        )
    )


def is_folder(entry: os.DirEntry[str]) -> bool:
    """Whether an entry is a folder, or a link that leads to one."""
    try:
        return entry.is_dir()
    except OSError:
        return False


@dataclass
class Walk:
    """A walk that enters each folder once, however many links lead to it.

    mien's own copies are left out under `outputs`, or everywhere if that is None.
    """

    skipped: Skipped
    videos: bool
    outputs: list[str] | None
    seen: set[str] = field(default_factory=set)

    def under(self, folder: str, real: str) -> Iterator[Found]:
        """Each wanted file's path and entry, whether it is a video, and its folder's sidecars.

        A folder that cannot be listed comes with its error in place of an entry.
        """
        self.seen.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: natural(entry.name))
        except OSError as error:
            yield folder, error, False, {}
            return
        names = [split(entry.name) for entry in entries]
        developed = {stem for stem, suffix in names if suffix in DEVELOPED}
        sidecars = sidecars_among(entries)
        watched = self.outputs is None or is_within(real, self.outputs)
        listed = watched and any(entry.name == COPIES for entry in entries)
        copies = copies_in(folder) if listed else set()
        for entry, (stem, suffix) in zip(entries, names, strict=True):
            if is_hidden(entry):
                continue
            if is_folder(entry):
                if inner := self.way_into(entry, real):
                    yield from self.under(entry.path, inner)
            elif copies and is_copy(entry, copies):
                self.skipped.kinds["file(s) that mien wrote"] += 1
            elif suffix in formats.RAW and stem in developed:
                self.skipped.kinds["camera raw file(s) with a JPEG or HEIC of the same name"] += 1
            elif (is_video := self.admit(entry, suffix)) is not None:
                yield entry.path, entry, is_video, sidecars

    def way_into(self, entry: os.DirEntry[str], parent: str) -> str | None:
        """The real path of a sub-folder, if it is to be entered."""
        if HOUSEKEEPING.fullmatch(entry.name) or PREVIEWS.search(entry.path):
            self.skipped.kinds["thumbnail, bin or snapshot folder(s)"] += 1
            return None
        real = os.path.join(parent, entry.name)
        if entry.is_symlink() or os.name == "nt":  # a junction is no symlink
            real = os.path.realpath(real)
        return None if real in self.seen or is_within(parent, [real]) else real

    def admit(self, entry: os.DirEntry[str], suffix: str) -> bool | None:
        """Whether a wanted file is a video; None for any other, which is counted if it matters.

        A picture is known by its name, or else by its content. A dead link is wanted, so that
        reading it reports the cause; a pipe or a device is never opened.
        """
        if suffix in NOTES or not is_file(entry):
            return None
        if suffix in formats.PICTURES:
            return False
        from mien.media.video import is_video  # which reads folders of frames through this module

        if extra := "raw" if suffix in formats.RAW else "jxl" if suffix == ".jxl" else None:
            if not (remedy := formats.lacking(extra)):
                return False
            self.skipped.kinds[f"{formats.EXTRAS[extra][0]} file(s); to read such, {remedy}"] += 1
        elif is_video(entry.path):
            if self.videos:
                return True
            self.skipped.kinds["video(s)"] += 1
        elif has_picture(entry.path):
            return False
        elif suffix in formats.FOREIGN:
            self.skipped.kinds[f"{suffix} picture(s), a format that mien does not read"] += 1
        return None


def is_file(entry: os.DirEntry[str]) -> bool:
    """Whether an entry is a regular file, or a link that leads nowhere."""
    try:
        return entry.is_file() or not os.path.exists(entry.path)
    except OSError:
        return True


def is_copy(entry: os.DirEntry[str], copies: set[tuple[str, int]]) -> bool:
    """Whether a file has the name and size of one that mien wrote."""
    try:
        return (entry.name, entry.stat().st_size) in copies
    except OSError:
        return False


def sidecars_among(entries: Iterable[os.DirEntry[str]]) -> Sidecars:
    """The XMP files by their stems, as they are written and in lower case."""
    found = {entry.name[:-4]: entry for entry in entries if entry.name[-4:].lower() == ".xmp"}
    return {stem.lower(): entry for stem, entry in found.items()} | found


def sidecars_of(name: str, sidecars: Sidecars) -> tuple[File, ...]:
    """The sidecars of the file with this name."""
    found = []
    for stem in dict.fromkeys((name, name.rpartition(".")[0] or name)):
        if (entry := sidecars.get(stem) or sidecars.get(stem.lower())) and entry.is_file():
            about = entry.stat()
            found.append(File(entry.path, about.st_size, about.st_mtime_ns))
    return tuple(found)


def pictures_in(
    paths: Iterable[str],
    outputs: Iterable[str | PurePath] = (),
    skipped: Skipped | None = None,
    videos: bool = False,
) -> Iterator[str]:
    """Each path that is not a folder, and the pictures at any depth in each that is.

    Folders go in natural order. Hidden entries, housekeeping folders and the copies that mien
    wrote under `outputs` are passed over. A folder that cannot be listed is given as it is, so
    that reading it reports the cause.
    """
    written = [os.path.realpath(folder) for folder in outputs]
    for path in paths:
        if os.path.isdir(path):
            walk = Walk(skipped or Skipped(), videos, written)
            yield from (found for found, *_ in walk.under(path, os.path.realpath(path)))
        else:
            yield path


def files_in(paths: Iterable[str], skipped: Skipped) -> Iterator[File]:
    """The pictures and videos under the paths, with what tells whether they have changed.

    Whatever is missing or cannot be listed goes into `skipped.unreachable`.
    """
    from mien.media.video import is_video

    @cache
    def sidecars_in(folder: str) -> Sidecars:
        with os.scandir(folder or os.curdir) as entries:
            return sidecars_among(entries)

    walk = Walk(skipped, videos=True, outputs=None)

    def found() -> Iterator[Found]:
        for path in paths:
            if not os.path.isdir(path):
                yield path, None, is_video(path), None
            elif (real := os.path.realpath(path)) not in walk.seen:
                yield from walk.under(path, real)

    for path, entry, video, sidecars in found():
        try:
            if isinstance(entry, OSError):
                raise entry
            about = entry.stat() if entry else os.stat(path)
            if not stat.S_ISREG(about.st_mode):
                raise OSError(0, "not a regular file")
            if sidecars is None:
                sidecars = sidecars_in(os.path.dirname(path))
            beside = sidecars_of(os.path.basename(path), sidecars) if sidecars else ()
        except OSError as error:
            skipped.unreachable[path] = error.strerror or str(error)
        else:
            yield File(path, about.st_size, about.st_mtime_ns, video, beside)


def by_person(paths: Iterable[str], skipped: Skipped | None = None) -> dict[str, list[str]]:
    """The pictures under the name of their first sub-folder, and loose ones under their stem."""
    people: dict[str, list[str]] = {}
    for given in paths:
        for path in pictures_in([given], skipped=skipped):
            parts = PurePath(path).relative_to(given).parts
            people.setdefault(parts[0] if len(parts) > 1 else PurePath(path).stem, []).append(path)
    return people
