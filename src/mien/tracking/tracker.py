"""Follow faces from frame to frame, and search the whole frame only now and then."""

from itertools import count

import numpy as np

from mien.faces import (
    Array,
    Face,
    box_centres,
    box_sides,
    box_sizes,
    intersections,
    logistic,
    overlaps,
)
from mien.localization import behnke, close_up
from mien.localization.locator import Locator
from mien.media.pictures import Picture
from mien.recognition.comparison import default_matcher
from mien.recognition.matcher import Matcher
from mien.tracking.evidence import View, best_different, quality
from mien.tracking.tracks import Likeness, Track, pattern

NOTICE = 1 / 3
"""Seconds within which a newcomer is found, and between the views of a face that is being named."""

MEMORY = 2.0
"""Seconds for which a lost face can take up its number again."""

CUT, JUMP = 0.5, 0.85
"""Correlations with the frame before, below which the scene was cut or a face may have changed."""

BEHNKE_ITERATIONS = 2


class Tracker:
    """The tracks of one video. Call it with each frame in turn."""

    def __init__(self, locator: Locator, gallery: Matcher | None, rate: float) -> None:
        self.locator, self.gallery, self.rate = locator, gallery, rate
        self.matcher = gallery or default_matcher()
        self.is_behnke = locator.is_behnke
        self.tracks: list[Track] = []
        self.numbers = count(1)
        self.picture = Picture(np.zeros((1, 1, 3), np.uint8))
        self.scene: Array | None = None
        self.state: Array | None = None
        self.now, self.searched = 0.0, -np.inf
        self.breaks: set[int] = set()

    def __call__(self, picture: Picture, now: float) -> tuple[list[Face], frozenset[int]]:
        """The faces in a frame, and the tracks that may be another person from this frame on."""
        pixels = picture.region(0, 0, *picture.size)
        scene = pattern(pixels, max(min(picture.size) // 24, 1))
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
        face = Face.from_arrays(
            self.picture.clip(track.box), track.points, track.confidence, track.number
        )
        return track.evidence.match.label(face) if track.evidence.match else face

    def view(self, box: Array, points: Array, confidence: float) -> View:
        """Describe a sighting."""
        vector = self.matcher.features(self.picture, points[None])[0]
        return View(vector, quality(self.picture, Face.from_arrays(box, points, confidence)))

    def follow(self) -> bool:
        """Look where each face should be, and say whether one was lost."""
        tracks = [t for t in self.tracks if t.visible]
        if not tracks:
            return False
        windows = [track.window(self.now) for track in tracks]
        network = self.locator.model("close-up")
        pixels = np.stack([self.picture.cut(window) for window in windows])
        points, boxes, logits = close_up.in_picture(windows, *network(pixels))
        centres, sizes = box_centres(boxes), box_sizes(boxes)
        far = np.abs(centres - [(w.x, w.y) for w in windows]).max(1) > 0.15 * sizes
        if far.any():
            points[far], boxes[far], logits[far] = close_up.first_look(
                network, self.picture, boxes[far]
            )
        confidences = logistic(0.7 * logits + 2)  # it was a face a moment ago
        inside = ((centres >= 0) & (centres < self.picture.size)).all(1)
        good = (
            inside
            & (confidences >= self.locator.min_confidence)
            & (sizes >= 0.6 * self.locator.min_face)
        )
        if len(tracks) > 1:
            self.part(tracks, boxes, points, good)
        for n, track in enumerate(tracks):
            track.visible = bool(good[n])
            if track.visible:
                self.carry_on(track, boxes[n], points[n], float(confidences[n]), pixels[n])
        return not all(track.visible for track in tracks)

    def part(self, tracks: list[Track], boxes: Array, points: Array, good: Array) -> None:
        """Where two tracks have met on one face, leave it to the one that it looks like."""
        for first, second in np.argwhere(np.triu(overlaps(boxes, boxes) > 0.1, 1)):
            tracks[first].look = tracks[second].look = None  # so that both are checked
            if (
                good[first]
                and good[second]
                and np.abs(points[first] - points[second]).mean() < 0.15 * box_sizes(boxes[first])
            ):
                view = self.view(boxes[first], points[first], 1.0)
                good[
                    min((first, second), key=lambda n: tracks[n].likeness(view, self.matcher)[1])
                ] = False

    def carry_on(
        self, track: Track, box: Array, points: Array, confidence: float, pixels: Array
    ) -> None:
        """Move a track, unless the face has changed abruptly into another."""
        look = pattern(pixels[8:-8, 12:-12], 2)
        jumped, track.look = track.look is None or look @ track.look < JUMP, look
        if jumped or self.now - track.described >= (NOTICE if self.gallery else MEMORY):
            view = self.view(box, points, confidence)
            likeness = track.likeness(view, self.matcher)[0]
            if likeness is Likeness.OTHER and jumped:
                track.visible = False
                return
            self.learn(
                track, view, doubt=likeness < (Likeness.SAME if jumped else Likeness.POSSIBLE)
            )
        track.move(box, points, confidence, self.now)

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
        followed = np.array([track.box for track in self.tracks if track.visible]).reshape(-1, 4)

        def free(boxes: Array) -> Array:
            smaller = np.minimum(box_sides(boxes).prod(1)[:, None], box_sides(followed).prod(1))
            return (intersections(boxes, followed) < 0.5 * smaller).all(1)

        boxes, scores = self.locator.propose(self.picture, self.locator.min_face)
        if (new := free(boxes)).any():
            found = self.locator.examine(self.picture, boxes[new], scores[new])
            self.welcome(
                [f for f in self.locator.faces(*found, self.picture) if free(np.array([f.box]))[0]]
            )

    def carry(self) -> None:
        """Go on with Behnke's network from the frame before, or afresh if it loses the face."""
        network, faces = self.locator.model("behnke"), []
        if self.state is not None:
            found, self.state = behnke.search(network, self.picture, BEHNKE_ITERATIONS, self.state)
            faces = self.locator.faces(*found, self.picture)
        if not faces:
            found, state = behnke.search(network, self.picture)
            faces = self.locator.faces(*found, self.picture)
            self.state = state if faces else None
        for track in self.tracks:
            if track.visible and faces and track.is_near(box := np.array(faces[0].box), self.now):
                self.carry_on(
                    track,
                    box,
                    faces[0].points,
                    faces[0].confidence,
                    self.picture.cut(track.window(self.now)),
                )
                faces = [] if track.visible else faces
            else:
                track.visible = False
        self.welcome(faces)

    def welcome(self, faces: list[Face]) -> None:
        """Give each face the lost track that it fits best, or a new one."""
        sightings = [(np.array(face.box), face.points, face.confidence) for face in faces]
        views = [self.view(*sighting) for sighting in sightings]
        fits = []
        for n, view in enumerate(views):
            for track in (track for track in self.tracks if not track.visible):
                likeness, score = track.likeness(view, self.matcher)
                if likeness is Likeness.SAME or (
                    likeness and track.is_near(sightings[n][0], self.now)
                ):
                    fits.append((score, likeness, n, track))
        waiting = dict(enumerate(views))
        for _, likeness, n, track in sorted(fits, key=lambda fit: -fit[0]):
            if n in waiting and not track.visible:
                track.move(*sightings[n], self.now)
                self.learn(track, waiting.pop(n), doubt=likeness < Likeness.SAME)
        for n, view in waiting.items():
            self.tracks.append(track := Track(next(self.numbers), *sightings[n], self.now))
            self.learn(track, view, doubt=False)
