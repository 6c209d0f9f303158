"""Keep a face covered through the frames in which it is missed, and before and after them all."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from mien.blurring.lingering import Lingering
from mien.blurring.search import LIKELY, Covers, Finder
from mien.faces import Array, box_centres, box_sides, boxes_around, iou, paired
from mien.media.pictures import Picture
from mien.tracking.changes import Scene

INTERVAL = 0.4
"""Seconds between full searches."""

BLINK, SUDDEN = 0.1, 32
"""A frame gets a glance after so many seconds, or if any 8x8 pixels changed by so many levels."""

GAP, HOLD = 2.0, 0.6
"""Seconds that are bridged between a likely face's sightings, and added at both ends."""

ESTABLISHED = 3.0
"""A trail whose sightings' squared confidences sum to less than this has only a share of those."""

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
    weight: float = 0.0

    @property
    def gap(self) -> float:
        """The longest that it waits for a sighting, which is at least until a full search."""
        return max(GAP * min(self.weight / ESTABLISHED, 1), 1.5 * INTERVAL)

    @property
    def hold(self) -> float:
        """How long it is covered beyond its ends, which is at least halfway to a full search."""
        return max(HOLD * min(self.weight / ESTABLISHED, 1), INTERVAL / 2)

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
    """Sightings, linked from frame to frame."""

    trails: list[Trail] = field(default_factory=list)

    def add(self, time: float, found: Covers) -> None:
        """Give each sighting in a later frame to the nearest trail, or start one."""
        if not len(found.boxes):
            return
        live = [trail for trail in self.trails if time - trail.times[-1] <= trail.gap]
        last = np.array([trail.rows[-1][:4] for trail in live]).reshape(-1, 4)
        ages = np.array([time - trail.times[-1] for trail in live])
        onward = last + np.tile(np.reshape([trail.shift(time) for trail in live], (-1, 2)), 2)
        near = grown(found.boxes, 2)
        fits = np.maximum(iou(near, grown(last, 2)), iou(near, grown(onward, 2)))
        owners = paired(fits - ages, fits >= LINK)
        for n, row in enumerate(np.column_stack(found)):
            if n not in owners:
                self.trails.append(Trail())
            trail = live[owners[n]] if n in owners else self.trails[-1]
            trail.times.append(time)
            trail.rows.append(row)
            trail.weight += row[4] ** 2

    def at(self, time: float) -> Covers:
        """The covers of a frame. What only earlier frames needed is forgotten."""
        self.trails = [trail for trail in self.trails if time - trail.times[-1] <= trail.hold]
        for trail in self.trails:
            old = max(bisect_left(trail.times, min(time, trail.times[-1]) - PACE) - 1, 0)
            del trail.times[:old], trail.rows[:old]
        shown = [trail.at(time) for trail in self.trails if trail.times[0] - time <= trail.hold]
        rows = np.array([row for row, _ in shown]).reshape(-1, 5)
        factors = np.array([min(1 + SPREAD * away, WIDEST) for _, away in shown])
        return Covers(grown(rows[:, :4], factors[:, None]), rows[:, 4])


def sightings(
    frames: Iterable[tuple[float, Picture]], finder: Finder
) -> Iterator[tuple[float, Covers]]:
    """What each frame shows. It is searched fully now and then, and after every cut.

    A frame that has hardly changed since the last look may be left to the trails.
    """
    scene, searched, looked, is_mirrored = Scene(1), -math.inf, -math.inf, False
    last, lingering = np.empty((0, 0), np.int16), Lingering()
    for time, picture in frames:
        pixels = np.asarray(picture.pixels)
        green = Image.fromarray(pixels[..., 1])
        blocks = np.asarray(green.reduce(8), np.int16)
        if scene.is_cut(pixels) or time - searched >= INTERVAL:
            searched, found = time, finder(picture)
        elif time - looked >= BLINK or np.abs(blocks - last).max() >= SUDDEN:
            found = finder.glance(picture, is_mirrored := not is_mirrored)
        else:
            yield time, Covers.joined([])
            continue
        looked, last = time, blocks
        yield time, lingering(green, time, found)


def steadied(found: Iterable[tuple[float, Covers]]) -> Iterator[Covers]:
    """Each frame's covers, from the sightings of the seconds before and after it.

    Doubtful sightings have trails of their own, so that none draws a cover away from a face.
    """
    likely, doubtful = Trails(), Trails()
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
