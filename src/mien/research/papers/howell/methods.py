"""The classifiers that the experiments compare. Each learns from a mask and answers for the
rest.
"""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from mien.faces import Array
from mien.matching.classifier import RBFClassifier
from mien.matching.scoring import Scorer
from mien.models import load_model
from mien.research.papers.howell.data import Faces


def fitted(features: Array, people: Array, training: Array, **options: Any) -> RBFClassifier:
    """The paper's network; one that hits its epoch limit shows that in `epochs_`."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return RBFClassifier(**options).fit(features[training], people[training])


def by_paper(features: Array, people: Array, training: Array, **options: Any) -> Array:
    """Which test shots the paper's network gets right."""
    return (
        fitted(features, people, training, **options).predict(features[~training])
        == people[~training]
    )


def default_answers(faces: Faces, training: Array) -> tuple[Array, Array]:
    """Which test shots a gallery's `candidate` gets right, and its scores. No face is wrong."""
    found = ~np.isnan(faces.vectors[:, 0])
    scorer = Scorer(
        load_model().cohort, *(a[training & found] for a in (faces.vectors, faces.people))
    )
    answers, there = scorer(faces.vectors[~training & found]), found[~training]
    scores, people = np.full(len(there), -1.0), np.full(len(there), -1)
    scores[there], people[there] = answers.scores[:, 0].clip(-1), answers.people[:, 0]
    return people == faces.people[~training], scores


def by_default(faces: Faces, training: Array) -> Array:
    """Which test shots mien's defaults get right."""
    return default_answers(faces, training)[0]


def back_propagation(features: Array, people: Array, noise: float, epochs: int) -> MLPClassifier:
    """Section 5's two-layer network on binary features, with fresh noise at each presentation."""
    network = MLPClassifier(
        (20,), activation="logistic", solver="sgd", learning_rate_init=0.1, random_state=0
    )
    rng = np.random.default_rng(0)
    for _ in range(epochs):
        network.partial_fit(
            features + noise * rng.standard_normal(features.shape),
            people,
            classes=np.unique(people),
        )
    return network


def spread_of(trials: Iterable[Array]) -> dict[str, float]:
    """The least, mean and most percent right over some splits."""
    shares = [100 * float(np.mean(right)) for right in trials]
    return {"least": min(shares), "mean": float(np.mean(shares)), "most": max(shares)}
