"""What has happened to the files since the last scan, found without decoding any."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile
from pathlib import PurePath

from mien.errors import ImageError
from mien.localization.locator import Locator
from mien.media import folders
from mien.media.images import digest_of
from mien.store import photos
from mien.store.database import Database
from mien.threads import spread

Size = tuple[int, int]


def content_stamp(file: folders.File) -> str:
    """What changes when a file is written."""
    return f"{file.size} {file.mtime_ns}"


def stamp_of(file: folders.File, search: str) -> str:
    """What must be equal for a file not to be read again: it, its sidecars, and the search."""
    return f"{content_stamp(file)}|{','.join(map(content_stamp, file.sidecars))}|{search}"


def search_stamp(locator: Locator) -> str:
    """A search's options, or nothing for the defaults."""
    return "" if locator == Locator() else ascii([*locator.search.values()]).replace(".0,", ",")


def device_of(path: str) -> str:
    """The drive that a path is on, or else the nearest folder above it that is there."""
    for place in (PurePath(path), *PurePath(path).parents):
        try:
            return str(os.stat(place).st_dev)
        except OSError:
            continue
    return ""


def is_under(path: str, roots: Container[str]) -> bool:
    """Whether a path is one of any number of roots, or lies in one."""
    while path not in roots:
        if (above := os.path.dirname(path)) == path:
            return False
        path = above
    return True


def has_vanished(path: str) -> bool:
    """Whether there is surely no file at a path."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


@dataclass
class Changes:
    """The files to read, by the search that they get; the photos that have only `moved` or
    been touched; those that have `vanished` from anywhere, and those of them that were `deleted`.
    """

    unchanged: int = 0
    to_read: dict[Locator, list[folders.File]] = field(default_factory=lambda: defaultdict(list))
    moved: dict[int, tuple[photos.File, Size]] = field(default_factory=dict)
    vanished: list[int] = field(default_factory=list)
    deleted: list[int] = field(default_factory=list)
    skipped: folders.Skipped = field(default_factory=folders.Skipped)


def changes_under(db: Database, roots: Mapping[str, Locator]) -> Changes:
    """Walk some paths, and compare what is there with the gallery."""
    known: dict[str, tuple[int, str]] = {}
    if db.exists():
        with db.reading():
            known = photos.stamps(db)
    changes, seen, differing = Changes(), set(), []
    inner_first = sorted(roots, key=lambda root: -root.count(os.sep))  # each keeps its own search
    for locator, alike in groupby(inner_first, roots.__getitem__):
        search = search_stamp(locator)
        for file in folders.files_in(alike, changes.skipped):
            if file.path not in seen:
                seen.add(file.path)
                if (entry := known.get(file.path)) and entry[1] == stamp_of(file, search):
                    changes.unchanged += 1
                else:
                    differing.append((locator, file, stamp_of(file, search)))
    is_new = any(file.path not in known for _, file, _ in differing)
    vanished = {
        path: photo
        for path, (photo, _) in known.items()
        if path not in seen and (is_new or is_under(path, roots)) and has_vanished(path)
    }
    stored = {}
    if ids := [*vanished.values(), *(known[f.path][0] for _, f, _ in differing if f.path in known)]:
        with db.reading():
            stored = photos.files(db, ids)
    follow(changes, differing, stored)
    vanished = {path: photo for path, photo in vanished.items() if photo not in changes.moved}
    changes.vanished = list(vanished.values())
    inside = {
        stored[n][0]: n for path, n in vanished.items() if n in stored and is_under(path, roots)
    }
    if inside:
        with db.reading():
            present = photos.devices(db, (known[path][0] for path in seen if path in known))
        changes.deleted = list(deleted(inside, roots, present, changes.skipped))
    return changes


def follow(
    changes: Changes,
    differing: list[tuple[Locator, folders.File, str]],
    stored: Mapping[int, tuple[photos.File, Size]],
) -> None:
    """Know files again by their hashes, and leave the others to be read.

    `stored` holds the photos that have vanished, or whose paths have something else now.
    """
    lengths, by_digest = {file.length for file, _ in stored.values()}, defaultdict(list)
    for photo, (before, _) in stored.items():
        by_digest[before.digest].append(photo)

    def digest(file: folders.File) -> str | None:
        try:
            return digest_of(file.path) if file.size in lengths else None
        except ImageError:
            return None

    files = [file for _, file, _ in differing]
    digests = spread(digest, files) if lengths else [None] * len(files)
    for (locator, file, wanted), content in zip(differing, digests, strict=True):
        if twins := by_digest.get(content or ""):
            nearest = max(twins, key=lambda n: shared_ending(stored[n][0].path, file.path))
            twins.remove(nearest)
            before, size = stored[nearest]
            stamp = f"{content_stamp(file)}|{before.stamp.partition('|')[2]}"
            now = replace(before, path=file.path, stamp=stamp, device=device_of(file.path))
            changes.moved[nearest] = now, size
            if stamp == wanted:
                continue
        changes.to_read[locator].append(file)


def shared_ending(first: str, second: str) -> int:
    """In how many parts two paths end alike."""
    pairs = zip(*(PurePath(path).parts[::-1] for path in (first, second)), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def deleted(
    vanished: Mapping[photos.File, int],
    roots: Iterable[str],
    devices: set[str],
    skipped: folders.Skipped,
) -> Iterable[int]:
    """The vanished photos that are not merely out of reach. `devices` are the drives still seen."""
    for file in vanished:  # one that was named by itself is no folder out of reach
        skipped.unreachable.pop(file.path, None)
    for root in roots:
        is_bare = root not in skipped.unreachable and os.path.isdir(root) and not os.listdir(root)
        if is_bare and any(is_under(file.path, [root]) for file in vanished):
            skipped.unreachable[root] = "the folder is empty, like the place of a missing drive"
    for file, photo in vanished.items():
        if is_under(file.path, skipped.unreachable):
            continue
        above = next(place for place in PurePath(file.path).parents if os.path.lexists(place))
        if not os.path.exists(above):
            skipped.unreachable[str(above)] = "the link leads nowhere"
        elif file.device not in devices and file.device != device_of(file.path):
            skipped.kinds["photo(s) on a drive that is missing"] += 1
        else:
            yield photo
