"""Name the tracks of a running video from a gallery, which may change meanwhile."""

import logging
from dataclasses import replace

import numpy as np

from mien.errors import GalleryError
from mien.recognizer import Answer, People, Recognizer
from mien.tracking.identity import View, differs, track_rate
from mien.tracking.tracks import Track

log = logging.getLogger(__name__)


class Namer:
    """Asks the gallery about a track whenever its pool has changed.

    A name, once earned, holds until the track breaks. A track that loses its name, or is found to
    be someone else, is broken, so no reader carries a name across that point.
    """

    def __init__(self, gallery: People, rate: float) -> None:
        self.gallery, self.rate = gallery, rate
        self.recognizer: Recognizer | None = gallery.recognizer()

    def refresh(self, tracks: list[Track]) -> set[int]:
        """Take the gallery as it is now. Returns the tracks whose names it no longer bears out."""
        before = self.recognizer
        try:
            self.recognizer = self.gallery.recognizer()
        except GalleryError as error:
            self.recognizer = None
            if before:
                log.warning("naming nobody for now: %s", error)
        if self.recognizer is before:
            return set()
        is_comparable = (
            before
            and self.recognizer
            and before.model.embedder.key == self.recognizer.model.embedder.key
        )
        broken = set()
        for track in tracks:
            name, evidence = track.answer and track.answer.name, track.evidence
            track.answer = self.ask([evidence])[0] if evidence and is_comparable else None
            track.is_stale = True
            if name and name != (track.answer and track.answer.name):
                broken.add(track.number)
        return broken

    def ask(self, views: list[View]) -> list[Answer]:
        """Who each of some pooled views is."""
        assert self.recognizer
        return self.recognizer.ask(
            np.array([view.vector for view in views]),
            track_rate(self.recognizer.model, self.rate),
            np.array([view.quality for view in views], np.float32),
        )

    def update(self, tracks: list[Track]) -> set[int]:
        """Ask about the tracks with new views. Returns those that turn out to be someone else."""
        stale = [track for track in tracks if track.is_stale]
        if not (stale and self.recognizer):
            return set()
        pooled, broken = [track.identity.pool.pooled() for track in stale], set()
        for track, view, answer in zip(stale, pooled, self.ask(pooled), strict=True):
            track.is_stale, held = False, track.answer
            if held and held.name and answer.name not in (None, held.name):
                broken.add(track.number)
            elif held and held.name and not (answer.name and answer.score > held.score):
                continue
            elif answer.name and not (held and held.name) and self.restart_if_drifted(track):
                broken.add(track.number)
                continue
            track.answer, track.evidence = answer, view
        return broken

    def restart_if_drifted(self, track: Track) -> bool:
        """Start a track afresh if it began as someone else, whom a name must not reach back to."""
        first, latest = track.identity.first, track.identity.latest
        assert self.recognizer
        if not (first and latest and differs(self.recognizer.model, [first], latest)):
            return False
        track.restart()
        track.is_stale = track.identity.add(latest)
        return True


def exclusive(answers: list[Answer | None]) -> list[Answer | None]:
    """The answers for one frame, with each name left to the face that fits it best."""
    best = {a.name: a for a in sorted(filter(None, answers), key=lambda answer: answer.score)}
    return [
        replace(a, accepted=False) if a and a.name and best[a.name] is not a else a for a in answers
    ]
