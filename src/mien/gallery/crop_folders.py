"""The folders of crops that `cluster` writes, the user renames, and `enroll` reads.

A hidden ledger beside them keeps each folder's exact name and what has been enrolled from it, so
that an old folder never undoes what the user has done in the gallery since.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath
from typing import Self

from mien.errors import DataError
from mien.gallery.enrolment import Enrolment
from mien.gallery.gallery import Gallery
from mien.gallery.groups import Group
from mien.media.outputs import COPIES, file_name, names_like, note_copy, write_private

LEDGER = ".mien-groups"

UNNAMED = re.compile(r"unnamed-\d+(-\d+)?")
"""The folder of a group that nobody has named, which `mien enroll` passes over."""

Crops = Callable[[str, int], bytes]
"""Gives the JPEG of a file's face."""


def crop_name(stem: str, jpeg: bytes) -> str:
    """A crop's file name, by which mien knows it again wherever it lies."""
    return f"{stem}-{hashlib.sha256(jpeg).hexdigest()[:8]}.jpg"


def is_crop(path: Path) -> bool:
    """Whether a file is as `cluster` wrote it."""
    stem = path.stem.rpartition("-")[0]
    return bool(stem) and path.is_file() and crop_name(stem, path.read_bytes()) == path.name


@dataclass
class Named:
    """A folder that stands for `name` in the gallery `gallery`, and the crops that it had then.

    `taken` has the face id, if any, that each crop got when it was enrolled.
    """

    name: str
    gallery: str | None
    crops: list[str] = field(default_factory=list)
    taken: dict[str, int | None] = field(default_factory=dict)


class CropFolders:
    """One output folder of `cluster`. The ledger is written when the `with` block ends."""

    def __init__(self, out: Path, gallery: Gallery) -> None:
        self.out, self.gallery = out, gallery
        self.written: set[str] = set()
        self.named: dict[str, Named] = {}
        try:
            with suppress(FileNotFoundError):
                ledger = json.loads((out / LEDGER).read_bytes())
                self.written = set(ledger["written"])
                self.named = {folder: Named(**entry) for folder, entry in ledger["named"].items()}
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(f"{out / LEDGER} is damaged; delete it") from error
        self.named = {  # a folder that the user has renamed or replaced starts afresh
            folder: entry
            for folder, entry in self.named.items()
            if any((out / folder / crop).exists() for crop in entry.crops)
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        named = {folder: asdict(entry) for folder, entry in self.named.items()}
        content = json.dumps({"written": sorted(self.written), "named": named})
        write_private(self.out / LEDGER, content.encode())

    def is_ours(self, folder: str) -> bool:
        """Whether a folder got its meaning from this gallery."""
        return folder in self.named and self.named[folder].gallery == self.gallery.identity

    def meaning(self, folder: str) -> str | None:
        """The name that a folder stands for now; None if that person has been forgotten."""
        if self.is_ours(folder):
            return self.gallery.present_name(self.named[folder].name)
        return self.named[folder].name if folder in self.named else folder

    def untaken(self, folder: str, files: Iterable[str]) -> list[str]:
        """A folder's files, but for those that were enrolled and have been removed since."""
        if not (self.is_ours(folder) and (name := self.meaning(folder))):
            return list(files)
        taken, there = self.named[folder].taken, {0, *self.gallery.examples(name)}
        return [file for file in files if taken.get(PurePath(file).name, 0) in there]

    def note(self, report: Enrolment) -> None:
        """Remember that a file was enrolled, if it is in one of these folders."""
        path = Path(report.source)
        if report.status != "skipped" and path.parent.parent == self.out:
            entry = self.entry(path.parent.name, report.name)
            entry.crops += [path.name] * (path.name not in entry.crops)
            entry.taken.setdefault(path.name, report.face_id)

    def entry(self, folder: str, name: str) -> Named:
        """The ledger's entry for a folder that stands for a name in this gallery."""
        if not self.is_ours(folder):
            self.named[folder] = Named(name, self.gallery.identity)
        return self.named[folder]

    def free(self, name: str) -> Path:
        """The place for a new folder, unlike any other even where case does not count."""
        used = {entry.name.casefold() for entry in self.out.iterdir()}
        places = names_like(self.out, file_name(name), "")
        return next(place for place in places if place.name.casefold() not in used)

    def write(self, groups: Iterable[Group], crops: Crops, inputs: Sequence[str]) -> list[Path]:
        """Give each group a folder of its crops. Nothing leaves a folder that has a name."""
        self.out.mkdir(0o700, parents=True, exist_ok=True)
        self.follow_renames()
        lying = {
            path.name: path.parent.name
            for path in self.out.glob("*/*.jpg")
            if path.name in self.written or is_crop(path)
        }
        for crop, folder in lying.items():
            if UNNAMED.fullmatch(folder) and folder not in self.named:
                (self.out / folder / crop).unlink()
                (self.out / folder / COPIES).unlink(missing_ok=True)
                with suppress(OSError):  # it is not empty
                    (self.out / folder).rmdir()
        homes = {self.meaning(folder): self.out / folder for folder in self.named}
        return [self.write_group(group, crops, inputs, lying, homes) for group in groups]

    def follow_renames(self) -> None:
        """Rename the folder of each person who has another name now."""
        for folder, entry in list(self.named.items()):
            if (name := self.meaning(folder)) and name != entry.name:
                entry.name, moved = name, (self.out / folder).rename(self.free(name))
                self.named[moved.name] = self.named.pop(folder)

    def write_group(
        self,
        group: Group,
        crops: Crops,
        inputs: Sequence[str],
        lying: dict[str, str],
        homes: dict[str | None, Path],
    ) -> Path:
        """Write a group's crops, but for strays that the user has deleted or moved.

        `lying` has the folder in which each crop was, and `homes` that of each name.
        """
        files = {}
        for path, face in group.faces:
            files[crop_name(file_name(PurePath(path).stem), crops(path, face))] = path, face
        before = Counter(lying[crop] for crop in files if crop in lying)
        folder = self.home(group, before, homes)
        folder.mkdir(0o700, exist_ok=True)
        for crop, place in files.items():
            is_placed = crop in lying and (self.out / lying[crop] / crop).exists()
            is_stray = before and crop in self.written and crop not in lying
            if not (is_placed or is_stray):
                write_private(folder / crop, crops(*place))
                note_copy(folder / crop, inputs)
        self.written.update(files)
        if group.name and homes.get(group.name) == folder:
            entry = self.entry(folder.name, group.name)
            entry.crops = sorted({*entry.crops, *files})
        return folder

    def home(self, group: Group, before: Counter[str], homes: dict[str | None, Path]) -> Path:
        """The named folder that had most of a group's crops, or its person's, or a new one."""
        for folder, count in before.most_common(1):
            if 2 * count > before.total() and not UNNAMED.fullmatch(folder):
                return self.out / folder
        if group.name is None:
            return self.free(f"unnamed-{group.number:04}")
        if group.name not in homes:
            homes[group.name] = self.free(group.name)
        return homes[group.name]
