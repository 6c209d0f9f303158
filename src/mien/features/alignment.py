"""Windows in which every face has the same place, size and roll."""

import math

import numpy as np

from mien.faces import Array, axis_of, roll_of
from mien.media.windows import Window

SIZE = (56, 64)
EYE_LINE, MOUTH_LINE = 26.5, 50.0
"""The rows of the eyes and of the mouth in a window of `SIZE`."""

ARCFACE = np.array([[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [56.1396, 92.2848]])
"""The usual 112x112 template, with the corners of the mouth replaced by their midpoint."""


def embedding_window(landmarks: Array, size: tuple[int, int] = SIZE) -> Window:
    """An embedding's window, placed by the midpoint of the eyes and by the mouth.

    At any (width, height) it spans the same height of the face.
    """
    between, down = axis_of(landmarks)
    x, y = between + down * ((SIZE[1] - 1) / 2 - EYE_LINE) / (MOUTH_LINE - EYE_LINE)
    step = math.hypot(*down) / (MOUTH_LINE - EYE_LINE) * SIZE[1] / size[1]
    return Window(float(x), float(y), max(step, 1e-3), roll_of(landmarks), size)


def arcface_window(landmarks: Array) -> Window:
    """The similarity that takes the points nearest to the ArcFace template.

    The mouth counts twice, as its two corners would.
    """
    found, wanted = (np.asarray(p)[[0, 1, 2, 3, 3]] @ (1, 1j) for p in (landmarks, ARCFACE))
    centred = found - found.mean()
    spread = np.vdot(centred, centred).real
    # The corners lie 14.6 px to each side of the mouth, which the least squares would also see.
    across = (found[1] - found[0]) * 14.6 / 35.24
    turn = (np.vdot(centred, wanted - wanted.mean()) + 2 * 14.6 * across.conjugate()) / (
        spread + 2 * abs(across) ** 2
    )
    centre = found.mean() + (55.5 + 55.5j - wanted.mean()) / turn
    return Window(centre.real, centre.imag, 1 / abs(turn), -float(np.angle(turn)), (112, 112))
