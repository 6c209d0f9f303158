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
VIEWS = 16


def activities(patterns: Array, centres: Array) -> Array:
    """The units' outputs, as (..., patterns, centres)."""
    return rbf.hidden_on_sphere(patterns @ centres.swapaxes(-1, -2), WIDTH)


def outputs(faces: Array, rivals: Array, views: Array, present: Array) -> Array:
    """Each of k people's output at each of n faces, over the norm of their output function.

    `faces` is (n, d), `rivals` (n, r, d), `views` (n, k, v, d), and `present` (n, k, v) says which
    views are real. Each person is heard alone against the rivals, whose units are eliminated once
    for all of them. The result is a cosine in the kernel's space.
    """
    count, people, most, _ = views.shape
    patterns = np.concatenate([faces[:, None], views.reshape(count, people * most, -1)], 1)
    shared = activities(rivals, patterns)
    explained = shared.swapaxes(1, 2) @ rbf.solve(activities(rivals, rivals), shared, RIDGE)
    left = activities(patterns, patterns) - explained
    at_face = left[:, 0, 1:].reshape(present.shape)
    among = np.einsum("nkikj->nkij", left[:, 1:, 1:].reshape(count, people, most, people, most))
    targets = present[..., None].astype(np.float32)
    weights = rbf.solve(among * targets * present[:, :, None], targets, RIDGE)[..., 0]
    return (weights * at_face).sum(2) / np.sqrt(np.maximum(weights.sum(2), 1e-6))
