"""The arithmetic of Howell and Buxton's RBF network, with the paper's equation numbers.

Patterns and centres are rows. A feature that is NaN is missing.
"""

from collections.abc import Iterator

import numpy as np

from mien.faces import Array


def squared_distances(patterns: Array, centres: Array) -> Array:
    """Equation 2, squared, as (patterns, centres); missing features are left out (section 6)."""
    lengths = np.einsum("ij,ij->i", patterns, patterns)[:, None] + np.einsum(
        "ij,ij->i", centres, centres
    )
    if np.isnan(lengths).any():
        seen, stored = ~np.isnan(patterns), ~np.isnan(centres)
        patterns, centres = np.nan_to_num(patterns), np.nan_to_num(centres)
        lengths = patterns**2 @ stored.T + seen @ centres.T**2
    return np.maximum(lengths - 2 * patterns @ centres.T, 0)


def hidden(patterns: Array, centres: Array, widths: Array | float, *, normalise: bool) -> Array:
    """Equation 1, as (patterns, centres). With `normalise`, each pattern's outputs sum to 1."""
    exponents = squared_distances(patterns, centres) / -(widths**2)
    if not normalise:
        return np.exp(exponents)
    outputs = np.exp(exponents - exponents.max(1, keepdims=True))
    return outputs / outputs.sum(1, keepdims=True)


def hidden_on_sphere(cosines: Array, width: float) -> Array:
    """Equation 1 for patterns and centres of unit length, from their cosines."""
    return np.exp((cosines - 1) * (2 / width**2))


def local_widths(centres: Array) -> Array:
    """Equation 7: each centre's root mean square distance from the others, over sqrt(2)."""
    spread = squared_distances(centres, centres).sum(1) / max(len(centres) - 1, 1)
    return np.where(spread > 1e-12, np.sqrt(spread / 2), 1.0)


def solve(activities: Array, targets: Array, ridge: float = 0.0) -> Array:
    """The output weights that minimise equation 4.

    A `ridge` lets the outputs miss their targets for the sake of smoothness. It is added to the
    diagonal, as in Poggio and Girosi's network, and so needs a centre for each pattern. With
    one, the leading axes may stack many networks.
    """
    if ridge:
        return np.linalg.solve(
            activities + ridge * np.eye(activities.shape[-1], dtype=activities.dtype), targets
        )
    return np.linalg.lstsq(activities, targets, rcond=1e-9)[0]


def error(activities: Array, weights: Array, targets: Array) -> float:
    """Equation 4, over the outputs of equation 3."""
    misses = targets - activities @ weights
    return float(np.vdot(misses, misses))


def delta_rule(
    activities: Array, targets: Array, weights: Array, rate: float, momentum: float
) -> Iterator[Array]:
    """The weights after each epoch of equations 5 and 6, applied pattern by pattern, without end.

    The paper prints sigma_h in equation 6 where it means the hidden output o_h.

    An epoch is an affine map of the weights and their last change. It is therefore run just once,
    on a basis of those, and every epoch after that is one matrix product.
    """
    units = len(weights)
    current, change = np.split(np.eye(2 * units, 2 * units + targets.shape[1]), 2)
    for outputs, target in zip(activities, np.pad(targets, ((0, 0), (2 * units, 0))), strict=True):
        change = rate * np.outer(outputs, target - outputs @ current) + momentum * change
        current = current + change
    linear, offset = np.hsplit(np.vstack([current, change]), [2 * units])
    linear, state = linear.copy(), np.vstack([weights, np.zeros_like(weights)])
    while True:
        state = linear @ state + offset
        yield state[:units]


def merge_centres(centres: Array, classes: Array, alpha: float) -> tuple[Array, Array]:
    """Section 4.5: fewer centres, and their classes.

    Of all pairs within a class, the one whose joint centre is furthest from every other class is
    merged, again and again, while that distance d_opp exceeds `alpha`.
    """
    centres, counts = centres.copy(), np.ones((len(centres), 1))
    while len((pairs := np.nonzero(np.triu(classes[:, None] == classes, 1)))[0]):
        first, second = pairs
        sums = centres * counts
        joint = (sums[first] + sums[second]) / (counts[first] + counts[second])
        opposed = classes[first, None] != classes
        d_opp = np.sqrt(squared_distances(joint, centres).min(1, where=opposed, initial=np.inf))
        if d_opp[best := d_opp.argmax()] <= alpha:
            break
        centres[first[best]] = joint[best]
        counts[first[best]] += counts[second[best]]
        centres, classes, counts = (
            np.delete(a, second[best], 0) for a in (centres, classes, counts)
        )
    return centres, classes


def gaps(outputs: Array) -> Array:
    """Section 6's confidence: how far each pattern's highest output is above its second."""
    ordered = np.sort(outputs, 1)
    return ordered[:, -1] - (ordered[:, -2] if outputs.shape[1] > 1 else 0)
