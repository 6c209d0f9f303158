"""Follow faces from frame to frame, and search the whole frame only now and then."""

from itertools import count

import numpy as np

from mien.faces import Array, Face, boxes_of, coverings, iou, sigmoid
from mien.localization import behnke, close_up
from mien.localization.geometry import box_window
from mien.localization.locator import Locator
from mien.media.pictures import Picture
from mien.models import Model
from mien.recognizer import Recognizer
from mien.tracking.evidence import View, best_different, quality
from mien.tracking.template import Template
from mien.tracking.tracks import Likeness, Track, pattern

NOTICE = 1 / 3
"""Seconds within which a newcomer is found, and between the views of a face that is being named."""

MEMORY = 2.0
"""Seconds for which a lost face can take up its number again."""

CUT = 0.5
"""The correlation with the frame before, below which the scene was cut."""

JUMP, SWAP = 0.85, 0.7
"""Correlations with a face's last look, below which it must prove its name, and its number."""

FAR = 7
"""A face this many of its window's pixels from where it was expected gets a second look."""

BEHNKE_ITERATIONS = 2


def look_of(window: Array) -> Array:
    """The pattern of the face in a close-up's window."""
    return pattern(window[8:-8, 12:-12], 2)


class Tracker:
    """The tracks of one video. Call it with each frame in turn."""

    def __init__(
        self, locator: Locator, model: Model, gallery: Recognizer | None, rate: float
    ) -> None:
        self.locator, self.gallery, self.rate = locator, gallery, rate
        self.embedder = model.embedder
        self.matcher = model.matcher(model.cohort.vectors[:0], np.empty(0, int))
        self.is_behnke = locator.is_behnke
        self.tracks: list[Track] = []
        self.numbers = count(1)
        self.pixels: Array = np.zeros((1, 1, 3), np.uint8)
        self.picture = Picture(self.pixels)
        self.scene: Array | None = None
        self.state: Array | None = None
        self.now, self.searched = 0.0, -np.inf
        self.breaks: set[int] = set()

    def __call__(self, picture: Picture, now: float) -> tuple[list[Face], frozenset[int]]:
        """The faces in a frame, and the tracks that may be another person from this frame on."""
        self.pixels = picture.region(0, 0, *picture.size)
        scene = pattern(self.pixels, max(min(picture.size) // 24, 1))
        cut = (
            self.scene is None or picture.size != self.picture.size or 0 != scene @ self.scene < CUT
        )
        due = now + (now - self.now) - self.searched > NOTICE
        self.picture, self.scene, self.now, self.breaks = picture, scene, now, set()
        self.tracks = [
            track for track in self.tracks if track.visible or now - track.seen <= MEMORY
        ]
        if cut:
            self.state = None
            for track in self.tracks:
                track.visible, track.before_cut = False, True
        if self.is_behnke:
            self.carry()
        elif self.follow() or cut or due:
            self.search()
        return [self.face(track) for track in self.tracks if track.visible], frozenset(self.breaks)

    def face(self, track: Track) -> Face:
        """A track as it is reported."""
        seen, match = track.face, track.evidence.match
        face = Face(
            self.picture.clip(seen.box),
            seen.eyes,
            seen.nose,
            seen.mouth,
            seen.confidence,
            track=track.number,
        )
        return match.label(face) if match else face

    def view(self, face: Face) -> View:
        """Describe a sighting."""
        vector = self.embedder(self.picture, face.landmarks[None])[0][0]
        return View(vector, quality(self.picture, face))

    def is_due(self, track: Track) -> bool:
        """Whether it is time for another view of a face."""
        return self.now - track.described >= (NOTICE if self.gallery else MEMORY)

    def follow(self) -> bool:
        """Look where each face should be, and say whether one was lost."""
        tracks, changed = [track for track in self.tracks if track.visible], []
        for track in tracks:
            if not self.is_due(track) and (face := track.unchanged(self.pixels, self.now)):
                track.move(face, self.now)
            else:
                changed.append(track)
        if not changed:
            return False
        found, windows = self.look(changed)
        faces = {track: found.get(track, track.face) for track in tracks if track.visible}
        if len(faces) > 1:
            self.separate(faces)
        for track, window in zip(changed, windows, strict=True):
            if track.visible:
                self.update(track, found[track], window)
                track.template = Template.of(self.pixels, found[track])
        return not all(track.visible for track in tracks)

    def look(self, tracks: list[Track]) -> tuple[dict[Track, Face], Array]:
        """What the close-up finds for some tracks, and their windows' pixels. Others are lost."""
        network, locator = self.locator.model("close-up"), self.locator
        windows = [track.window(self.now) for track in tracks]
        pixels, found = self.picture.cuts(windows), {}
        for track, window, seen in zip(
            tracks, windows, close_up.read(network, windows, pixels), strict=True
        ):
            better = box_window(seen.box)
            if max(abs(better.x - window.x), abs(better.y - window.y)) > FAR * better.step:
                (seen,) = close_up.look(network, self.picture, [better])
            found[track] = face = seen.face(sigmoid(0.7 * seen.logit + 2))  # it was one just now
            track.visible = (
                0 <= better.x < self.picture.size[0]
                and 0 <= better.y < self.picture.size[1]
                and face.confidence >= locator.min_confidence
                and face.size >= 0.6 * locator.min_face
            )
        return found, pixels

    def separate(self, faces: dict[Track, Face]) -> None:
        """Where two tracks have met on one face, leave it to the one that it looks like."""
        tracks, boxes = list(faces), boxes_of(list(faces.values()))
        for pair in np.argwhere(np.triu(iou(boxes, boxes) > 0.1, 1)):
            first, second = (tracks[n] for n in pair)
            first.look = second.look = None  # so that both are checked
            apart = np.abs(faces[first].landmarks - faces[second].landmarks).mean()
            if first.visible and second.visible and apart < 0.15 * faces[first].size:
                view = self.view(faces[first])
                min(
                    first, second, key=lambda track: track.likeness(view, self.matcher)[1]
                ).visible = False

    def update(self, track: Track, face: Face, pixels: Array) -> None:
        """Move a track, unless the face has changed abruptly into another."""
        look = look_of(pixels)
        steadiness, track.look = 0 if track.look is None else look @ track.look, look
        if (jumped := steadiness < JUMP) or self.is_due(track):
            view = self.view(face)
            likeness = track.likeness(view, self.matcher)[0]
            if likeness is Likeness.OTHER and steadiness < SWAP:
                track.visible = False
                return
            self.learn(
                track, view, doubt=likeness < (Likeness.SAME if jumped else Likeness.POSSIBLE)
            )
        track.move(face, self.now)

    def learn(self, track: Track, view: View, *, doubt: bool) -> None:
        """Add a view to a track. In doubt that it is the same person, the name is earned anew."""
        if doubt:
            track.former = best_different(track.former + track.evidence.views)
            track.evidence.clear()
            self.breaks.add(track.number)
        track.evidence.add(view, self.gallery, self.rate)
        track.latest, track.described = view, self.now

    def search(self) -> None:
        """Run the wide pass, for faces that no track is on."""
        self.searched = self.now
        followed = boxes_of([track.face for track in self.tracks if track.visible])

        def free(boxes: Array) -> Array:
            return coverings(boxes, followed).max(1, initial=0) < 0.5

        boxes, scores = self.locator.propose(self.picture, self.locator.min_face)
        if (new := free(boxes)).any():
            found = self.locator.examine(self.picture, boxes[new], scores[new])
            faces = self.locator.wanted(found, self.picture)
            self.associate([face for face in faces if free(boxes_of([face]))[0]])

    def carry(self) -> None:
        """Go on with Behnke's network from the frame before, or afresh if it loses the face."""
        network, faces = self.locator.model("behnke"), []
        if self.state is not None:
            found, self.state = behnke.search(network, self.picture, BEHNKE_ITERATIONS, self.state)
            faces = self.locator.wanted([found], self.picture)
        if not faces:
            found, state = behnke.search(network, self.picture)
            faces = self.locator.wanted([found], self.picture)
            self.state = state if faces else None
        for track in self.tracks:
            if track.visible and faces and track.is_near(faces[0], self.now):
                self.update(track, faces[0], self.picture.cut(track.window(self.now)))
                faces = [] if track.visible else faces
            else:
                track.visible = False
        self.associate(faces)

    def associate(self, faces: list[Face]) -> None:
        """Give each face the lost track that it fits best, or a new one."""
        views = [self.view(face) for face in faces]
        fits = []
        for n, view in enumerate(views):
            for track in (track for track in self.tracks if not track.visible):
                likeness, score = track.likeness(view, self.matcher)
                if likeness is Likeness.SAME or (likeness and track.is_near(faces[n], self.now)):
                    fits.append((score, likeness, n, track))
        waiting = dict(enumerate(views))
        for _, likeness, n, track in sorted(fits, key=lambda fit: -fit[0]):
            if n in waiting and not track.visible:
                track.move(faces[n], self.now)
                track.template = None
                self.learn(track, waiting.pop(n), doubt=likeness < Likeness.SAME)
        for n, view in waiting.items():
            self.tracks.append(track := Track(next(self.numbers), faces[n], self.now))
            track.look = look_of(self.picture.cut(track.window(self.now)))
            track.template = Template.of(self.pixels, faces[n])
            self.learn(track, view, doubt=False)
