"""Howell and Buxton's RBF network as a scikit-learn estimator."""

import warnings
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mien.faces import Array
from mien.matching import rbf


class RBFClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A Gaussian unit for each training pattern, and a linear output for each class.

    The winner takes all: for "unknown", use a `Gallery`. NaN marks a missing feature.

    Parameters
    ----------
    widths : "local", "global" or float
        Each unit's own width by the paper's equation 7, the mean of those, or a fixed width.
    normalise : bool
        Divide the hidden outputs by their sum.
    solver : "exact" or "delta"
        Least squares, or the paper's delta rule from weights that start at the targets.
    ridge : float
        Smoothing for the exact solver, for noisy or overlapping classes. Not with `merge_alpha`.
    learning_rate, momentum, error_limit, max_epochs
        The delta rule's eta and alpha, the summed squared error at which it stops, and its limit.
    merge_alpha : float or None
        Merge centres of one class while the result lies further than this from other classes.

    Attributes
    ----------
    classes_, centres_, widths_, weights_ : ndarray
    epochs_ : int
        Epochs of the delta rule; 0 for the exact solver.
    error_ : float
        The summed squared error on the training patterns.
    """

    def __init__(
        self,
        *,
        widths: str | float = "local",
        normalise: bool = True,
        solver: str = "exact",
        ridge: float = 0.0,
        learning_rate: float = 0.99,
        momentum: float = 0.5,
        error_limit: float = 0.05,
        max_epochs: int = 100_000,
        merge_alpha: float | None = None,
    ) -> None:
        self.widths = widths
        self.normalise = normalise
        self.solver = solver
        self.ridge = ridge
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.error_limit = error_limit
        self.max_epochs = max_epochs
        self.merge_alpha = merge_alpha

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Place the centres on the rows of X, and find the weights that give the classes y."""
        self._check_options()
        patterns, labels = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", copy=True
        )
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        self.centres_, owners = patterns, classes
        if self.merge_alpha is not None:
            self.centres_, owners = rbf.merge_centres(patterns, classes, self.merge_alpha)
        self.widths_ = rbf.local_widths(self.centres_)
        if self.widths != "local":
            self.widths_[:] = self.widths_.mean() if self.widths == "global" else self.widths
        activities = rbf.hidden(patterns, self.centres_, self.widths_, normalise=self.normalise)
        codes = np.eye(len(self.classes_))
        if self.solver == "exact":
            self.weights_, self.epochs_ = rbf.solve(activities, codes[classes], self.ridge), 0
        else:
            self._descend(activities, codes[classes], codes[owners])
        self.error_ = rbf.error(activities, self.weights_, codes[classes])
        return self

    def _check_options(self) -> None:
        fixed = isinstance(self.widths, Real) and float(self.widths) > 0
        if not fixed and self.widths not in ("local", "global"):
            raise ValueError(f'widths must be "local", "global" or above 0, got {self.widths!r}')
        if self.solver not in ("exact", "delta"):
            raise ValueError(f'solver must be "exact" or "delta", got {self.solver!r}')
        if self.ridge < 0 or (self.ridge and (self.solver, self.merge_alpha) != ("exact", None)):
            raise ValueError("ridge must be 0, or above 0 with the exact solver and no merging")
        if not (self.learning_rate > 0 and 0 <= self.momentum < 1 and self.max_epochs >= 0):
            raise ValueError("expected learning_rate > 0, 0 <= momentum < 1 and max_epochs >= 0")

    def _descend(self, activities: Array, targets: Array, start: Array) -> None:
        self.weights_, self.epochs_ = start, 0
        epochs = rbf.delta_rule(activities, targets, start, self.learning_rate, self.momentum)
        while not (error := rbf.error(activities, self.weights_, targets)) < self.error_limit:
            if not error < 1e100:
                raise ValueError("the delta rule diverged; lower learning_rate or momentum")
            if self.epochs_ >= self.max_epochs:
                message = f"the error is still {error:.3g} after {self.epochs_} epochs"
                warnings.warn(message, ConvergenceWarning, stacklevel=3)
                break
            self.weights_, self.epochs_ = next(epochs), self.epochs_ + 1

    def outputs(self, X: ArrayLike) -> Array:
        """Equation 3: each class's output, as (samples, classes)."""
        check_is_fitted(self)
        patterns = validate_data(
            self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False
        )
        activities = rbf.hidden(patterns, self.centres_, self.widths_, normalise=self.normalise)
        return activities @ self.weights_

    def decision_function(self, X: ArrayLike) -> Array:
        """The outputs; for two classes, the second's minus the first's."""
        outputs = self.outputs(X)
        return outputs[:, 1] - outputs[:, 0] if outputs.shape[1] == 2 else outputs

    def predict(self, X: ArrayLike) -> Array:
        """The class with the highest output."""
        winners = self.outputs(X).argmax(1)
        return self.classes_[winners]

    def confidence(self, X: ArrayLike) -> Array:
        """The gap between the highest output and the second."""
        return rbf.gaps(self.outputs(X))
