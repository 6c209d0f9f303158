"""The measures that the protocols report."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from mien.faces import Array, box_sizes, iou


def d_eye(found: Array, true: Array) -> Array:
    """The larger of the two eyes' errors over the true distance between them, for (..., 2, 2)."""
    errors = np.linalg.norm(found - true, axis=-1).max(-1)
    return errors / np.linalg.norm(true[..., 0, :] - true[..., 1, :], axis=-1)


def average_precision(
    found: Sequence[tuple[Array, Array]], true: Sequence[Array], smallest: float
) -> float:
    """The area under the precision envelope at IoU 0.5, for each scene's (boxes, scores).

    A match with a true face under `smallest` is ignored, and so is an unmatched box of that size.
    """
    marks = []
    for (boxes, scores), labels in zip(found, true, strict=True):
        counts, taken = box_sizes(labels) >= smallest, set()
        fits = iou(boxes, labels)
        for index in np.argsort(-scores):
            if fits[index].max(initial=0) >= 0.5:
                if counts[best := fits[index].argmax()]:
                    marks.append((scores[index], best not in taken))
                    taken.add(best)
            elif box_sizes(boxes[index]) >= smallest:
                marks.append((scores[index], False))
    hits = np.array([hit for _, hit in sorted(marks, key=lambda mark: -mark[0])], bool)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[hits].sum() / sum((box_sizes(b) >= smallest).sum() for b in true))


def fold_accuracy(scores: Array, same: Array, folds: int = 10) -> Array:
    """The accuracy of each consecutive fold of pairs, at the best threshold of the others."""
    accuracies = []
    for fold in np.array_split(np.arange(len(scores)), folds):
        others, truth = np.delete(scores, fold), np.delete(same, fold)
        order = np.argsort(others)
        gain = np.cumsum(np.where(truth[order], -1, 1))
        accuracies.append(np.mean((scores[fold] > others[order][gain.argmax()]) == same[fold]))
    return np.array(accuracies)


def calibration_bins(probabilities: Array, right: Array, bins: int = 10) -> Array:
    """(share of cases, mean probability, share right) for each equal-width bin that has cases."""
    index = np.minimum((probabilities * bins).astype(int), bins - 1)
    members = [index == number for number in np.unique(index)]
    return np.array([(m.mean(), probabilities[m].mean(), right[m].mean()) for m in members])


def calibration_error(probabilities: Array, right: Array) -> float:
    """The expected calibration error."""
    share, said, true = calibration_bins(probabilities, right).T
    return float(share @ np.abs(said - true))


def pair_figures(names: Sequence[object], groups: Sequence[int | None]) -> dict[str, float]:
    """Precision and recall in percent, over the pairs of faces that share a group."""

    def count(labels: Iterable[object]) -> int:
        return sum(n * (n - 1) // 2 for n in Counter(labels).values())

    grouped = [(name, number) for name, number in zip(names, groups, strict=True) if number]
    right, joined = count(grouped), count(number for _, number in grouped)
    return {
        "pair precision": 100 * right / max(joined, 1),
        "pair recall": 100 * right / max(count(names), 1),
    }
