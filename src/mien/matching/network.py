"""The RBF network that hears one face: units for a person's views, and for the face's rivals.

One joint solve over all units cannot reach thousands of people. The output at a face depends
almost only on the units near it, so each face gets a small network of its own, in which the
rivals' targets are zero. Nothing is refitted when someone joins or leaves.
"""

import numpy as np

from mien.faces import Array
from mien.matching import rbf

WIDTH = 0.8
RIDGE = 0.05
RIVALS = 32


def activities(patterns: Array, centres: Array) -> Array:
    """The units' outputs, as (..., patterns, centres)."""
    return rbf.hidden_on_sphere(patterns @ centres.swapaxes(-1, -2), WIDTH)


def residuals(faces: Array, rivals: Array, views: Array) -> tuple[Array, Array]:
    """What the rivals' units leave of the activities of the views' units: at the faces, (n, v),
    and at each other, (n, v, v). `faces` is (n, d), `rivals` (n, r, d) and `views` (n, v, d).

    To solve for the views alone with these is to solve the whole network.
    """
    patterns = np.concatenate([faces[:, None], views], 1)
    shared = activities(rivals, patterns)
    explained = shared.swapaxes(1, 2) @ rbf.solve(activities(rivals, rivals), shared, RIDGE)
    left = activities(patterns, patterns) - explained
    return left[:, 0, 1:], left[:, 1:, 1:]


def outputs(at_faces: Array, among: Array, targets: Array) -> Array:
    """Each of k people's output at each face, over the norm of their output function: a cosine in
    the kernel's space. `targets`, (n, v, k), is 1 for a person's own views.
    """
    weights = rbf.solve(among, targets, RIDGE)
    norms = np.sqrt(np.maximum((weights * targets).sum(1), 1e-6))
    return (at_faces[:, None] @ weights)[:, 0] / norms


def output(faces: Array, rivals: Array, centres: Array) -> Array:
    """The same for one person of one unit at each face."""
    targets = np.ones((len(faces), 1, 1), np.float32)
    return outputs(*residuals(faces, rivals, centres[:, None]), targets)[:, 0]
