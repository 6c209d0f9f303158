"""All that is kept about one followed face."""

import math
from dataclasses import dataclass, field

from mien.faces import Array, Face
from mien.recognizer import Answer
from mien.tracking.identity import Identity, View
from mien.tracking.motion import Motion
from mien.tracking.template import Template

MAX_AGE = 2.0
"""Seconds for which a lost face can take up its number again."""


@dataclass(eq=False)
class Track:
    """A face over time. It `is_confirmed` once a later search has found it again.

    `thumbnail` and `template` are from the last frame in which the close-up saw it, at `measured`
    seconds. `answer` is the gallery's, to the pooled view in `evidence`; it `is_stale` if the pool
    has changed since. `unlike_since` is when its views stopped resembling that evidence.
    """

    number: int
    motion: Motion
    identity: Identity = field(default_factory=Identity)
    template: Template | None = None
    thumbnail: Array | None = None
    measured: float = -math.inf
    answer: Answer | None = None
    evidence: View | None = None
    unlike_since: float = math.inf
    is_stale: bool = False
    is_confirmed: bool = False
    is_visible: bool = True
    is_before_cut: bool = False

    @property
    def face(self) -> Face:
        """Where it was last seen."""
        return self.motion.face

    def gates(self, face: Face, now: float) -> bool:
        """Whether a face is near enough to be this one's, with no cut between."""
        return not self.is_before_cut and self.motion.gates(face, now)

    def restart(self) -> None:
        """Break the track: it keeps its number, and must earn a name again."""
        self.identity.restart()
        self.answer = self.evidence = None
        self.unlike_since = math.inf
