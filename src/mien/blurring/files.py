"""Copy files and folders with their faces hidden, without ever replacing a file."""

import filecmp
import os
import secrets
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from mien.blurring.hiding import Hider, Watch
from mien.errors import ImageError, OptionError, VideoError
from mien.media import extras, formats
from mien.media.addresses import is_address, shown
from mien.media.folders import Skipped, pictures_in
from mien.media.images import has_picture, opened
from mien.media.outputs import names_like, note_copy
from mien.media.video import is_video
from mien.threads import spread


@dataclass(frozen=True)
class Copy:
    """What became of the file `source`: a copy at `path`, or none and an `error`.

    `faces` is the number of likely faces that were hidden, on the page or frame that has most.
    `clear` names the excepted people who were seen. `note` says why `path` is not the usual one.
    """

    source: str
    path: Path | None = None
    faces: int = 0
    clear: tuple[str, ...] = ()
    error: str | None = None
    note: str | None = None


Job = tuple[str, Path]
"""A file, and where its copy belongs."""

Draft = tuple[Copy, Path | None]


class Copier:
    """One run over some paths. Iterate over it for each file's `Copy`, in order.

    A file is written under a hidden name, and gets its own once it is whole. `watch` passes
    on the frames of each video.
    """

    def __init__(self, paths: Sequence[str], out: Path, hider: Callable[[], Hider]) -> None:
        if out.exists() and not out.is_dir():
            raise OptionError(f"expected a folder for the copies, but {out} is a file")
        self.out, self.hider, self.skipped = out, hider, Skipped()
        self.watch: Watch = iter
        self.inputs = list(filter(os.path.isdir, paths))
        jobs: dict[str, Job] = {}
        for given in paths:
            for source in pictures_in([given], [out], self.skipped, videos=True):
                name = Path(source).name if source == given else os.path.relpath(source, given)
                jobs.setdefault(os.path.abspath(source), (source, out / name))
        self.jobs = list(jobs.values())
        self.wanted = {target for _, target in self.jobs}
        self.taken: set[Path] = set()
        self.drafts: set[Path] = set()

    def __iter__(self) -> Iterator[Copy]:
        """Pictures share the threads, and a video has them all."""
        try:
            for video, jobs in groupby(self.jobs, lambda job: is_video(job[0])):
                with closing(self.drafted(jobs, video)) as results:
                    for copy, draft in results:
                        yield self.placed(copy, draft) if draft else copy
        finally:
            for draft in self.drafts:
                draft.unlink(missing_ok=True)

    def drafted(self, jobs: Iterable[Job], video: bool) -> Generator[Draft, None, None]:
        """The drafts in order. Closing this waits for those that are being written."""
        yield from map(self.draft, jobs) if video else spread(self.draft, jobs)

    def draft(self, job: Job) -> Draft:
        """Write a file's copy under a hidden name."""
        (source, target), hider = job, self.hider()
        draft = self.out / f".mien-{secrets.token_hex(8)}"
        try:
            if is_address(source):
                return Copy(shown(source), error="expected a file or a folder, not a camera"), None
            if target.exists() and target.samefile(source):
                cause = "the copy would replace the original; choose another folder for the copies"
                return Copy(source, error=cause), None
            if is_video(source) and not (os.path.isfile(source) and has_picture(source)):
                from mien.media.recording import suffix_for

                if os.stat(source) and not os.path.isfile(source):
                    raise VideoError("expected a regular file, since it is read twice")
                target = target.with_suffix(suffix_for(Path(source)))
                draft = self.begun(draft.with_suffix(target.suffix))
                hider.video(Path(source), draft, self.watch)
            else:
                with opened(source) as decoder, self.begun(draft).open("x+b") as file:
                    if (
                        isinstance(decoder, extras.Raw)
                        and target.suffix.lower() not in formats.JPEG
                    ):
                        target = target.with_suffix(".jpg")
                    hider.picture_file(decoder, file)
        except (ImageError, VideoError) as error:
            cause = str(error)
        except (OSError, ValueError, RuntimeError, MemoryError) as error:  # the encoders' kinds
            cause = f"cannot make the copy: {getattr(error, 'strerror', None) or error!s}"
        else:
            return Copy(source, target, hider.faces, tuple(sorted(hider.clear))), draft
        with suppress(OSError):
            draft.unlink()
        return Copy(source, error=cause), None

    def begun(self, draft: Path) -> Path:
        """Make room for a draft, which is removed if the run is cut short."""
        self.out.mkdir(parents=True, exist_ok=True)
        self.drafts.add(draft)
        return draft

    def placed(self, copy: Copy, draft: Path) -> Copy:
        """Give a draft the first name that is free, or that has just its content from before."""
        target = copy.path
        assert target
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            for path in names_like(target.parent, target.stem, target.suffix):
                if path in self.taken or (path != target and path in self.wanted):
                    continue
                if moved(draft, path):
                    note_copy(path, self.inputs)
                    break
                if path.is_file() and filecmp.cmp(draft, path, shallow=False):
                    break
        except OSError as error:
            return Copy(copy.source, error=f"cannot write {target}: {error.strerror}")
        finally:
            draft.unlink(missing_ok=True)
            self.drafts.discard(draft)
        self.taken.add(path)
        note = None if path == target else f"{target} is another file, and stays as it was"
        return replace(copy, path=path, note=note)


def moved(draft: Path, path: Path) -> bool:
    """Rename a file, unless the name is taken."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        draft.replace(path)
    except BaseException:
        path.unlink()
        raise
    return True
