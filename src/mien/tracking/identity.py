"""Who a track is, as far as its own views tell: their pool, and verification against it."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from mien.faces import Array, Face, axis_of
from mien.features.crops import Crop
from mien.features.embedders import unit
from mien.features.quality import CLEAR
from mien.models import Model
from mien.pipeline import Analysis

VIEWS = 8
"""The size of a pool."""

ALIKE = 0.9
"""The cosine above which two views add nothing to each other."""

FRONTAL = 0.8
"""The distance between the eyes over that to the mouth, from which a face counts as frontal."""


class Verdict(IntEnum):
    """Whether a view shows a track's person."""

    OTHER = 0
    POSSIBLE = 1
    SAME = 2


@dataclass(eq=False)
class View:
    """A described face. Its `merit`, from 0 to 1, is its quality less for doubt and for turning."""

    vector: Array
    quality: float
    merit: float
    face: Face | None = None
    time: float = 0.0
    crop: Crop | None = None


def views_of(analysis: Analysis, time: float = 0.0) -> list[View]:
    """The faces that the pipeline has described."""
    views = []
    for face, vector, quality in zip(
        analysis.faces, analysis.vectors, analysis.quality.tolist(), strict=True
    ):
        facing = math.dist(*face.eyes) / max(math.hypot(*axis_of(face.landmarks)[1]), 1e-6)
        merit = face.confidence * quality * min(max(facing / FRONTAL, 0.25), 1)
        views.append(View(vector, quality, merit, face, time))
    return views


@dataclass
class Pool:
    """The best views of one person, best first, of which no two are alike."""

    views: list[View] = field(default_factory=list)

    def add(self, *views: View) -> bool:
        """Offer some views, and say whether any was taken."""
        offered, self.views = sorted([*self.views, *views], key=lambda view: -view.merit), []
        for view in offered:
            if len(self.views) < VIEWS and all(view.vector @ v.vector < ALIKE for v in self.views):
                self.views.append(view)
        return any(view in self.views for view in views)

    def pooled(self) -> View:
        """The views' weighted mean, as Howell and Buxton propose, with the best one's quality."""
        weights = np.array([view.merit**2 for view in self.views], np.float32) + 1e-6
        vector = unit(weights @ np.array([view.vector for view in self.views]))
        return View(vector, self.views[0].quality, self.views[0].merit)


def track_rate(model: Model, rate: float) -> float:
    """The rate for each of a track's questions, at which `rate` holds for all of them together."""
    return rate / model.track_looks


def differs(model: Model, known: list[View], view: View) -> bool:
    """Whether a view is of someone else than some others, which only clear ones can show."""
    if min(view.merit, max(each.merit for each in known)) < CLEAR:
        return False
    return bool(model.doubts(np.array([each.vector for each in known]), view.vector[None])[0])


def verify(model: Model, known: list[View], view: View, rate: float) -> tuple[Verdict, float]:
    """Whether a view shows the person of some others, and the probability of that.

    The threshold allows for a crowd, so against one person even poor faces are well within the
    rate, and their quality is left out. A model without a calibration cannot tell.
    """
    if not model.calibrated:
        return Verdict.POSSIBLE, 0.5
    matcher = model.matcher(np.array([each.vector for each in known]), np.zeros(len(known), int))
    found = matcher.match(view.vector[None], rate)
    probability = float(found.probabilities[0, 0])
    if found.accepted[0]:
        return Verdict.SAME, probability
    return Verdict.OTHER if differs(model, known, view) else Verdict.POSSIBLE, probability


@dataclass
class Identity:
    """A track's views since its last break, with the `first` clear one, and those from before."""

    pool: Pool = field(default_factory=Pool)
    former: Pool = field(default_factory=Pool)
    first: View | None = None
    latest: View | None = None

    def verify(self, model: Model, view: View, rate: float) -> tuple[Verdict, float]:
        """How a view fits. Those from before a break can save the track's number, not its name."""
        known = self.pool.views + [v for v in [self.latest] if v and v not in self.pool.views]
        verdict, probability = verify(model, known, view, rate)
        if verdict is Verdict.OTHER and self.former.views:
            verdict = min(verify(model, self.former.views, view, rate)[0], Verdict.POSSIBLE)
        return verdict, probability

    def restart(self) -> None:
        """Set the views aside, since what follows may be someone else."""
        self.former.add(*self.pool.views)
        self.pool, self.first = Pool(), None

    def add(self, view: View) -> bool:
        """Take a view in, and say whether the pool has changed."""
        self.first, self.latest = self.first or (view if view.merit >= CLEAR else None), view
        return self.pool.add(view)
