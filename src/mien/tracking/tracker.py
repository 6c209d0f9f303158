"""Follow faces from frame to frame, and search the whole frame only now and then."""

import math
from itertools import compress, count

import numpy as np

from mien.faces import Array, Face, boxes_of, nms, sigmoid
from mien.localization import behnke, close_up
from mien.localization.geometry import box_window
from mien.localization.locator import Locator
from mien.media.pictures import Picture
from mien.models import Model
from mien.pipeline import Pipeline
from mien.tracking.association import assign, overlapping, unclaimed
from mien.tracking.changes import Scene, face_thumbnail
from mien.tracking.identity import Verdict, View, differs, views_of
from mien.tracking.motion import Motion, centroid
from mien.tracking.template import Template
from mien.tracking.tracks import MAX_AGE, Track

NOTICE = 1 / 3
"""Seconds within which a newcomer is found, and between the views of a face that is being named."""

REFRESH = 0.1
"""Seconds after the close-up's look for which a face that is slowly changing may go without one."""

UNCHANGED, CHANGING = 0.97, 0.9
"""The shares of a face's variance that its template must explain: at any age, and until REFRESH."""

JUMP, SWAP = 0.85, 0.7
"""Correlations with a face's last look, below which it must prove its name, and its number."""

FAR = 7
"""A face this many of its window's pixels from where it was expected gets a second look."""

BEHNKE_ITERATIONS = 2


class Tracker:
    """The tracks of one video. Call it with each frame in turn.

    A face is described every `interval` seconds, and whenever it may have become another.
    """

    def __init__(self, locator: Locator, model: Model, rate: float, interval: float) -> None:
        self.locator, self.model, self.rate, self.interval = locator, model, rate, interval
        self.is_behnke = locator.is_behnke
        self.tracks: list[Track] = []
        self.numbers = count(1)
        self.pixels: Array = np.zeros((1, 1, 3), np.uint8)
        self.picture = Picture(self.pixels)
        self.scene = Scene(max(int(locator.min_face / 4), 1))
        self.state: Array | None = None
        self.now, self.searched, self.checked = 0.0, -math.inf, -math.inf
        self.breaks: set[int] = set()

    def __call__(self, pixels: Array, now: float) -> list[Track]:
        """The tracks in a frame. `breaks` then holds those that may be another person from here."""
        is_due = now + (now - self.now) - self.checked > NOTICE
        self.pixels, self.picture, self.now, self.breaks = pixels, Picture(pixels), now, set()
        self.tracks = [t for t in self.tracks if t.is_visible or now - t.motion.time <= MAX_AGE]
        if is_cut := self.scene.is_cut(pixels):
            self.state = None
            for track in self.tracks:
                track.is_visible, track.is_before_cut = False, True
        if self.is_behnke:
            self.iterate_behnke()
            return self.visible
        missed = [t for t in self.tracks if not (t.is_visible or t.is_before_cut)]
        is_complete = self.follow()
        self.recover([t for t in missed if t.is_confirmed and now - t.motion.time <= NOTICE])
        if is_cut or not is_complete:
            self.detect()
        elif is_due:
            self.checked = now
            if now - self.searched >= MAX_AGE or not self.scene.is_still(pixels):
                self.detect()
        return self.visible

    @property
    def visible(self) -> list[Track]:
        """The tracks that are not lost."""
        return [track for track in self.tracks if track.is_visible]

    def use(self, model: Model) -> None:
        """Go on with another model. If its vectors are of another kind, every track ends."""
        if model.embedder.key != self.model.embedder.key:
            self.tracks, self.searched, self.checked = [], -math.inf, -math.inf
        self.model = model

    def describe(self, *faces: Face) -> list[View]:
        """Views of some faces in this frame."""
        pipeline = Pipeline(self.locator, self.model.embedder)
        return views_of(pipeline.describe(self.picture, faces), self.now) if faces else []

    def needs_view(self, track: Track) -> bool:
        """Whether it is time to describe a face again."""
        return not track.identity.latest or self.now - track.identity.latest.time >= self.interval

    def follow(self) -> bool:
        """Look where each face should be, and say whether all were found."""
        tracks = self.visible
        if not (changed := [track for track in tracks if not self.follow_template(track)]):
            return True
        found = self.measure(changed)
        for track in changed:
            track.is_visible = track in found
        if len(tracks) > 1:
            self.resolve_collisions(
                {t: found[t][0] if t in found else t.face for t in tracks if t.is_visible}
            )
        for track, (face, thumbnail) in found.items():
            if track.is_visible:
                self.update(track, face, thumbnail)
        return all(track.is_visible for track in tracks)

    def follow_template(self, track: Track) -> bool:
        """Move a track without a network, if its face has done little but move."""
        if not track.template or self.needs_view(track):
            return False
        shift = centroid(track.face) + track.motion.drift(self.now) - centroid(track.template.face)
        least = CHANGING if self.now - track.measured < REFRESH else UNCHANGED
        if face := track.template.find(self.pixels, shift.real, shift.imag, least):
            track.motion.update(face, self.now)
        return face is not None

    def measure(self, tracks: list[Track]) -> dict[Track, tuple[Face, Array]]:
        """The face that the close-up finds for each track, if any, with its thumbnail."""
        network, locator, found = self.locator.model("close-up"), self.locator, {}
        windows = [track.motion.predict(self.now) for track in tracks]
        batch = self.picture.cuts(windows)
        sightings = close_up.read(network, windows, batch)
        for track, window, pixels, seen in zip(tracks, windows, batch, sightings, strict=True):
            better = box_window(seen.box, 1, window.roll)
            if max(abs(better.x - window.x), abs(better.y - window.y)) > FAR * better.step:
                window, pixels = better, self.picture.cut(better)
                (seen,) = close_up.read(network, [window], pixels[None])
            face = seen.face(sigmoid(0.7 * seen.logit + 2))  # it was one just now
            if (
                0 <= better.x < self.picture.size[0]
                and 0 <= better.y < self.picture.size[1]
                and face.confidence >= locator.min_confidence
                and face.size >= 0.6 * locator.min_face
            ):
                found[track] = face, face_thumbnail(pixels, window, face)
        return found

    def recover(self, tracks: list[Track]) -> None:
        """Look again for confirmed faces just lost, which may be too hidden for the wide pass."""
        if tracks:
            self.associate(nms([face for face, _ in self.measure(tracks).values()]))

    def resolve_collisions(self, faces: dict[Track, Face]) -> None:
        """Where two tracks have met on one face, leave it to the one that it looks like."""
        tracks = list(faces)
        for first, second, is_one_face in overlapping(list(faces.values())):
            pair = tracks[first], tracks[second]
            pair[0].thumbnail = pair[1].thumbnail = None  # so that both are verified
            if is_one_face and pair[0].is_visible and pair[1].is_visible:
                (view,) = self.describe(faces[pair[0]])
                fits = [track.identity.verify(self.model, view, self.rate) for track in pair]
                pair[fits[1] <= fits[0]].is_visible = False

    def update(self, track: Track, face: Face, thumbnail: Array) -> None:
        """Move a track, unless the face has changed abruptly into another."""
        steadiness = 0 if track.thumbnail is None else thumbnail @ track.thumbnail
        jumped = steadiness < JUMP
        if jumped and track.thumbnail is not None and track.template:
            # Unsteady landmarks misplace the thumbnail, but not the template, which aligns itself.
            shift = centroid(face) - centroid(track.template.face)
            jumped = not track.template.find(self.pixels, shift.real, shift.imag, JUMP**2)
        if jumped or self.needs_view(track):
            (view,) = self.describe(face)
            verdict = track.identity.verify(self.model, view, self.rate)[0]
            if verdict is Verdict.OTHER and steadiness < SWAP:
                track.is_visible = False
                return
            self.add_view(track, view, verdict >= (Verdict.SAME if jumped else Verdict.POSSIBLE))
        track.motion.update(face, self.now)
        self.anchor(track, face, thumbnail)

    def anchor(self, track: Track, face: Face, thumbnail: Array | None = None) -> None:
        """Keep a face's pixels, for the next frames to be compared with."""
        track.thumbnail = self.thumbnail(track, face) if thumbnail is None else thumbnail
        track.template, track.measured = Template.of(self.pixels, face), self.now

    def thumbnail(self, track: Track, face: Face) -> Array:
        """The thumbnail of a face that the close-up has not just measured."""
        window = track.motion.predict(self.now)
        return face_thumbnail(self.picture.cut(window), window, face)

    def add_view(self, track: Track, view: View, is_continuous: bool) -> None:
        """Add a view to a track, after a break if it may be of another person."""
        # Step by step, as in a dissolve, a face can become another that each last view vouches for.
        # A hand passing over it does the same, but does not last.
        named = track.evidence if track.answer and track.answer.name else None
        is_unlike = named and differs(self.model, [named], view)
        track.unlike_since = min(track.unlike_since, self.now) if is_unlike else math.inf
        if not is_continuous or self.now - track.unlike_since >= NOTICE:
            track.restart()
            self.breaks.add(track.number)
        track.is_stale |= track.identity.add(view)

    def detect(self) -> None:
        """Run the wide pass, for new faces and to confirm those that it has found only once."""
        self.searched = self.checked = self.now
        self.scene.searched = self.scene.samples(self.pixels)
        boxes, scores = self.locator.propose(self.picture, self.locator.min_face)
        faces, confirmed = [], [track.face for track in self.visible if track.is_confirmed]
        if (new := unclaimed(boxes, confirmed)).any():
            found = self.locator.examine(self.picture, boxes[new], scores[new])
            faces = self.locator.wanted(found, self.picture)
        for track in (track for track in self.visible if not track.is_confirmed):
            track.is_visible = track.is_confirmed = not unclaimed(boxes_of([track.face]), faces)[0]
        self.associate(faces)

    def iterate_behnke(self) -> None:
        """Go on with Behnke's network from the frame before, or afresh if it loses the face."""
        network, faces = self.locator.model("behnke"), []
        if self.state is not None:
            found, self.state = behnke.search(network, self.picture, BEHNKE_ITERATIONS, self.state)
            faces = self.locator.wanted([found], self.picture)
        if not faces:
            found, state = behnke.search(network, self.picture)
            faces = self.locator.wanted([found], self.picture)
            self.state = state if faces else None
        for track in self.visible:
            if faces and track.gates(faces[0], self.now):
                self.update(track, faces[0], self.thumbnail(track, faces[0]))
                faces = [] if track.is_visible else faces
            else:
                track.is_visible = False
        self.associate(faces)

    def associate(self, faces: list[Face]) -> None:
        """Give each face that no track is on the lost track that it fits, or a new one."""
        if not faces:
            return
        is_free = unclaimed(boxes_of(faces), [track.face for track in self.visible])
        faces = list(compress(faces, is_free))
        views, lost = self.describe(*faces), [t for t in self.tracks if not t.is_visible]
        affinity, verdicts = np.zeros((len(faces), len(lost))), {}
        for row, column in np.ndindex(affinity.shape):
            verdict, probability = lost[column].identity.verify(self.model, views[row], self.rate)
            if verdict is Verdict.SAME or (verdict and lost[column].gates(faces[row], self.now)):
                # One sure pair outweighs two that are only possible.
                affinity[row, column], verdicts[row, column] = verdict**3 + probability, verdict
        columns = dict(assign(affinity))
        for row, (face, view) in enumerate(zip(faces, views, strict=True)):
            if (column := columns.get(row, -1)) < 0:
                self.tracks.append(track := Track(next(self.numbers), Motion(face, self.now)))
            else:
                track = lost[column]
                track.motion = Motion(face, self.now, track.motion.velocity)
                track.is_visible, track.is_before_cut = True, False
            self.add_view(track, view, column < 0 or verdicts[row, column] is Verdict.SAME)
            self.anchor(track, face)
