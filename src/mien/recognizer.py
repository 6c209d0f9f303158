"""A matcher with its people's names: from faces with vectors to named faces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from mien.faces import Array, Face
from mien.matching.matcher import Matcher, Matches
from mien.models import Model
from mien.pipeline import Analysis


@dataclass(frozen=True)
class Answer:
    """The best fitting person for a face, whether they may be named, and the evidence."""

    candidate: str | None
    accepted: bool
    probability: float | None
    score: float
    candidates: tuple[tuple[str, float], ...] = ()

    @property
    def name(self) -> str | None:
        """The person, or None for unknown."""
        return self.candidate if self.accepted else None

    def label(self, face: Face) -> Face:
        """The face with this answer."""
        return replace(
            face,
            name=self.name,
            candidate=self.candidate,
            probability=self.probability,
            candidates=self.candidates,
        )


@dataclass(frozen=True, eq=False)
class Recognizer:
    """A gallery as it stood at one moment, which no later change touches. Threads may share it."""

    model: Model
    matcher: Matcher
    names: Mapping[int, str]

    def answers(self, matches: Matches, top: int = 0) -> list[Answer]:
        """A matcher's results under their names, with the `top` candidates of each face."""
        answers = []
        for people, probabilities, score, accepted in zip(
            matches.people.tolist(),
            matches.probabilities.tolist(),
            matches.scores[:, 0].tolist(),
            matches.accepted.tolist(),
            strict=True,
        ):
            pairs = zip(people, probabilities, strict=True)
            ranked = tuple((self.names[person], p) for person, p in pairs if person >= 0)
            candidate, probability = ranked[0] if ranked else (None, None)
            answers.append(Answer(candidate, accepted, probability, score, ranked[:top]))
        return answers

    def ask(
        self, vectors: Array, rate: float, quality: Array | None = None, top: int = 0
    ) -> list[Answer]:
        """Who each of some unrelated faces is."""
        return self.answers(self.matcher.match(vectors, rate, quality, top=max(top, 1)), top)

    def name(self, analyses: Sequence[Analysis], rate: float, top: int = 0) -> list[list[Face]]:
        """The faces of some pictures with their names. A name goes to one face on a page."""
        if not (shown := [each for each in analyses if each.faces]):
            return [[] for _ in analyses]
        pages = [(n, face.page) for n, each in enumerate(shown) for face in each.faces]
        numbers = {page: n for n, page in enumerate(pages)}
        matches = self.matcher.match(
            np.concatenate([each.vectors for each in shown]),
            rate,
            np.concatenate([each.quality for each in shown]),
            photos=np.array([numbers[page] for page in pages]),
            top=max(top, 1),
        )
        answers = iter(self.answers(matches, top))
        return [[next(answers).label(face) for face in each.faces] for each in analyses]


class People(Protocol):
    """Whatever can say who is enrolled now, as a `Gallery` can."""

    def recognizer(self) -> Recognizer:
        """The present state: the same object for as long as nothing has changed."""
