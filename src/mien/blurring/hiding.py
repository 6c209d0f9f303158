"""Hide the faces in one picture, one picture's file or one video."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import accumulate, repeat
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from mien.blurring import copies
from mien.blurring.painting import Style, paint, without
from mien.blurring.search import Covers, Finder
from mien.faces import Face, boxes_of
from mien.media.decoders import Decoder
from mien.media.pictures import Picture
from mien.media.video import Video, stills
from mien.pipeline import Pipeline
from mien.recognizer import Recognizer

Watch = Callable[[Iterable[Covers]], Iterable[Covers]]

PROBABILITY = 0.9
"""A face that has a name at less than this is only doubtfully that person's, and is covered."""

FRAME = 100
"""The milliseconds for which browsers show a frame that claims to take none."""


@dataclass(frozen=True)
class Exceptions:
    """The people who stay clear, and the gallery as it stood when they were named."""

    gallery: Recognizer
    names: frozenset[str]
    rate: float

    def recognizer(self) -> Recognizer:
        """The gallery, as tracking asks for it."""
        return self.gallery

    def checked(self, face: Face) -> Face:
        """A face that keeps its name only if it is surely that of one of these people."""
        is_theirs = face.name in self.names and (face.probability or 0) >= PROBABILITY
        return face if is_theirs else replace(face, name=None)

    def in_picture(self, picture: Picture) -> list[Face]:
        """The plain faces in a picture, of which only theirs have names."""
        analysis = Pipeline(embedder=self.gallery.model.embedder).page(picture)
        return list(map(self.checked, self.gallery.name([analysis], self.rate)[0]))

    def in_video(self, video: Video, fps: float | None = None) -> Generator[list[Face], None, None]:
        """The same for each frame. A name that is once sure holds for its whole stretch."""
        from mien.tracking.frames import track
        from mien.tracking.naming import settled

        with closing(track(video, gallery=self, false_accept_rate=self.rate, fps=fps)) as frames:
            sure = (replace(each, faces=list(map(self.checked, each.faces))) for each in frames)
            yield from (frame.faces for frame in settled(sure))


@dataclass
class Hider:
    """Hides the faces of one file, and notes the most `faces` at once and who stayed `clear`."""

    finder: Finder
    style: Style
    exceptions: Exceptions | None
    faces: int = 0
    clear: set[str] = field(default_factory=set)

    def cover(self, image: Image.Image, covers: Covers, faces: list[Face]) -> Image.Image:
        """Paint an image and give it back. Of `faces`, the named stay clear and no other does."""
        clear = boxes_of([face for face in faces if face.name])
        others = boxes_of([face for face in faces if not face.name])
        if len(clear):
            self.clear.update(face.name for face in faces if face.name)
            covers = Covers.joined([without(covers, clear), Covers(others, np.ones(len(others)))])
        if len(covers.boxes) > self.faces:
            self.faces = max(self.faces, covers.faces())
        paint(image, covers, clear, self.style)
        return image

    def search(self, pictures: list[Picture]) -> Covers:
        """What any of an image's renderings shows."""
        return Covers.joined([self.finder(picture) for picture in pictures])

    def picture(self, image: Image.Image) -> Image.Image:
        """Hide the faces in a bare image, and give it back."""
        pictures = copies.renderings(image)
        named = self.exceptions.in_picture(pictures[0]) if self.exceptions else []
        return self.cover(image, self.search(pictures), named)

    def picture_file(self, decoder: Decoder, file: IO[bytes]) -> None:
        """Write a copy of every page or frame."""
        frames, durations = copies.frames_of(decoder)
        if frames:
            self.animation(frames, [(each or FRAME) / 1000 for each in durations])
            copies.save_animation(frames, durations, decoder, file)
        else:
            copies.save(map(self.picture, copies.pages_of(decoder)), decoder, file)

    def animation(self, frames: list[Image.Image], seconds: list[float]) -> None:
        """Hide the faces in some bare frames, each of which is searched fully."""
        from mien.blurring.trails import steadied

        found = (self.search(copies.renderings(frame)) for frame in frames)
        covers = list(steadied(zip(accumulate(seconds, initial=0), found, strict=False)))
        named: list[list[Face]] = [[]] * len(frames)
        if self.exceptions:
            pictures = (copies.renderings(frame)[0] for frame in frames)
            named = list(self.exceptions.in_video(pictures, len(frames) / sum(seconds)))
        for each in zip(frames, covers, named, strict=True):
            self.cover(*each)

    def video(self, source: Path, path: Path, watch: Watch) -> None:
        """Write a copy. The search reads the file by itself, ahead, so no frames are held."""
        from mien.blurring.trails import sightings, steadied
        from mien.media.recording import Recording

        named = self.exceptions.in_video(source) if self.exceptions else nobody()
        with (
            closing(pictures_of(source)) as ahead,
            closing(pictures_of(source)) as frames,
            closing(named),
            Recording(path, source) as copy,
        ):
            found = steadied(sightings(ahead, self.finder))
            for covers, (time, picture) in zip(watch(found), frames, strict=True):
                copy.write(np.asarray(self.cover(picture.image, covers, next(named))), time)


def nobody() -> Generator[list[Face], None, None]:
    """No faces, for every frame."""
    yield from repeat([])


def pictures_of(video: Path) -> Generator[tuple[float, Picture], None, None]:
    """The time and picture of each frame of a file."""
    with closing(stills(video)) as frames:
        for still in frames:
            assert isinstance(still.picture, Picture)
            yield still.time, still.picture
