"""Follow a face that has only moved, without a network."""

from dataclasses import dataclass

import numpy as np

from mien.faces import Array, Face

SIDE = 20
"""A template is about this many samples wide and high."""

TRIES = 4


@dataclass(frozen=True)
class Template:
    """A grid of green values on a `face`, from its `corner` and `step` pixels apart.

    The first three rows of `solver` fit new samples as a sum of these values and their two
    gradients, as Lucas and Kanade do. The next three are those terms, and the last is all ones.
    """

    face: Face
    corner: tuple[int, int]
    extent: tuple[int, int]
    step: int
    solver: Array

    @classmethod
    def of(cls, pixels: Array, face: Face) -> "Template | None":
        """The template of the part of a face that is in the picture, if there is enough of it."""
        step = max(round(face.size / SIDE), 1)
        reach, (height, width) = (step + 1) // 2, pixels.shape[:2]
        left, top = (max(round(side), 2 * step) for side in face.box[:2])
        right, bottom = (
            min(round(face.box[2]), width - 2 * step),
            min(round(face.box[3]), height - 2 * step),
        )
        if min(right - left, bottom - top) < step * SIDE / 2:
            return None
        shifts = (0, 0), (reach, 0), (0, reach), (-reach, 0), (0, -reach)
        grids = [
            pixels[top + y : bottom + y : step, left + x : right + x : step, 1] for x, y in shifts
        ]
        values = np.array(grids, np.float32).reshape(5, -1)
        terms = np.concatenate([values[:1], (values[1:3] - values[3:]) / (2 * reach)])
        terms -= terms.mean(1, keepdims=True)
        gram = terms @ terms.T + np.eye(3, dtype=np.float32)
        solver = np.concatenate([np.linalg.solve(gram, terms), terms, np.ones_like(terms[:1])])
        return cls(face, (left, top), (right - left, bottom - top), step, solver)

    def find(self, pixels: Array, dx: float, dy: float, least: float) -> Face | None:
        """The face, near a shift of (dx, dy) from where it was.

        A shift and a change of contrast must explain a share `least` of the samples' variance.
        """
        for _ in range(TRIES):
            x, y = round(dx), round(dy)
            left, top = self.corner[0] + x, self.corner[1] + y
            right, bottom = left + self.extent[0], top + self.extent[1]
            if min(left, top) < 0 or right > pixels.shape[1] or bottom > pixels.shape[0]:
                return None
            values = (
                pixels[top : bottom : self.step, left : right : self.step, 1]
                .astype(np.float32)
                .ravel()
            )
            gain, across, down, *products, total = (self.solver @ values).tolist()
            if gain < 0.5:
                return None
            dx, dy = x - across / gain, y - down / gain
            if max(abs(dx - x), abs(dy - y)) < 0.7:
                explained = gain * products[0] + across * products[1] + down * products[2]
                variance = float(values @ values) - total**2 / len(values)
                return self.face.moved(dx, dy) if explained >= least * variance else None
        return None
