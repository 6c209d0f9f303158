"""Keep a face covered through the frames in which it is missed, and before and after them all."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from mien.blurring.search import LIKELY, Covers, Finder
from mien.faces import Array, box_centres, box_sides, boxes_around, iou
from mien.media.pictures import Picture
from mien.tracking.changes import Scene

INTERVAL = 0.4
"""Seconds between full searches. Each frame between them gets a glance."""

GAP, HOLD = 2.0, 0.6
"""Seconds that are bridged between a likely face's sightings, and added at both ends."""

SPREAD, WIDEST = 1.2, 1.6
"""How fast a cover grows with the seconds from the nearest sighting, and to what factor."""

LINK = 0.35
"""The overlap, of boxes at twice their size, from which a sighting continues a trail."""

PACE = 0.2
"""Seconds over which a trail's velocity is taken."""


def grown(boxes: Array, factor: float | Array) -> Array:
    """Boxes with their sides multiplied."""
    return boxes_around(box_centres(boxes), box_sides(boxes) * factor)


@dataclass
class Trail:
    """The sightings of one face: their times, and for each its box and confidence in a row."""

    times: list[float] = field(default_factory=list)
    rows: list[Array] = field(default_factory=list)

    def at(self, time: float) -> tuple[Array, float]:
        """The row for a moment, and the seconds from there to the nearest sighting."""
        times, rows, after = self.times, self.rows, bisect_left(self.times, time)
        if after < len(times) and times[after] == time:
            return rows[after], 0
        if 0 < after < len(times):
            since, until = time - times[after - 1], times[after] - time
            row = (rows[after - 1] * until + rows[after] * since) / (since + until)
            return row, min(since, until)
        end = -1 if after else 0
        shift = self.shift(time, end)  # it may have gone on, or have stopped
        swept = rows[end] + [*np.minimum(shift, 0), *np.maximum(shift, 0), 0]
        return swept, abs(time - times[end])

    def shift(self, time: float, end: int = -1) -> Array:
        """How far the face is from its first (0) or last (-1) sighting, at its pace there."""
        times, rows = self.times, self.rows
        other = bisect_left(times, times[end] + (-PACE if end else PACE), hi=len(times) - 1)
        other = max(min(other, len(times) - 2), 0) if end else other
        seconds = max(abs(times[end] - times[other]), PACE / 2)
        return box_centres(rows[end][:4] - rows[other][:4]) * abs(time - times[end]) / seconds


@dataclass
class Trails:
    """Sightings linked over gaps of up to `gap` seconds, and held for `hold` at both ends."""

    gap: float
    hold: float
    trails: list[Trail] = field(default_factory=list)

    def add(self, time: float, found: Covers) -> None:
        """Give each sighting in a later frame to the nearest trail, or start one."""
        if not len(found.boxes):
            return
        live = [trail for trail in self.trails if time - trail.times[-1] <= self.gap]
        last = np.array([trail.rows[-1][:4] for trail in live]).reshape(-1, 4)
        ages = np.array([time - trail.times[-1] for trail in live])
        onward = last + np.tile(np.reshape([trail.shift(time) for trail in live], (-1, 2)), 2)
        near = grown(found.boxes, 2)
        fits = np.maximum(iou(near, grown(last, 2)), iou(near, grown(onward, 2)))
        pairs = np.argwhere(fits >= LINK)
        owners: dict[int, int] = {}
        for n, owner in pairs[np.argsort((ages - fits)[tuple(pairs.T)])].tolist():
            if n not in owners and owner not in owners.values():
                owners[n] = owner
        for n, row in enumerate(np.column_stack(found)):
            if n not in owners:
                self.trails.append(Trail())
            trail = live[owners[n]] if n in owners else self.trails[-1]
            trail.times.append(time)
            trail.rows.append(row)

    def at(self, time: float) -> Covers:
        """The covers of a frame. What only earlier frames needed is forgotten."""
        self.trails = [trail for trail in self.trails if time - trail.times[-1] <= self.hold]
        for trail in self.trails:
            old = max(bisect_left(trail.times, time - self.hold - PACE) - 1, 0)
            del trail.times[:old], trail.rows[:old]
        shown = [trail.at(time) for trail in self.trails if trail.times[0] - time <= self.hold]
        rows = np.array([row for row, _ in shown]).reshape(-1, 5)
        factors = np.array([min(1 + SPREAD * away, WIDEST) for _, away in shown])
        return Covers(grown(rows[:, :4], factors[:, None]), rows[:, 4])


def sightings(
    frames: Iterable[tuple[float, Picture]], finder: Finder
) -> Iterator[tuple[float, Covers]]:
    """What each frame shows. It is searched fully now and then, and after every cut."""
    scene, searched = Scene(1), -math.inf
    for index, (time, picture) in enumerate(frames):
        if scene.is_cut(np.asarray(picture.pixels)) or time - searched >= INTERVAL:
            searched = time
            yield time, finder(picture)
        else:
            yield time, finder.glance(picture, is_mirrored=index % 2 == 1)


def steadied(found: Iterable[tuple[float, Covers]]) -> Iterator[Covers]:
    """Each frame's covers, from the sightings of the seconds before and after it.

    Doubtful sightings have trails of their own, so that none draws a cover away from a face. They
    last only from one full search to the next.
    """
    likely, doubtful = Trails(GAP, HOLD), Trails(1.5 * INTERVAL, 0.6 * INTERVAL)
    waiting: deque[float] = deque()

    def earliest() -> Covers:
        time = waiting.popleft()
        return Covers.joined([likely.at(time), doubtful.at(time)])

    for time, covers in found:
        likely.add(time, covers.where(covers.confidence >= LIKELY))
        doubtful.add(time, covers.where(covers.confidence < LIKELY))
        waiting.append(time)
        while time - waiting[0] > GAP:
            yield earliest()
    while waiting:
        yield earliest()
