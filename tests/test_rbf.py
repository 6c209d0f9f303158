"""Howell and Buxton's method, part by part."""

from itertools import islice

import numpy as np
import pytest
from helpers import unit_vectors
from scipy import ndimage
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.estimator_checks import parametrize_with_checks

from mien import RBFClassifier
from mien.features import dog
from mien.matching import rbf


@pytest.fixture
def patterns():
    return unit_vectors(np.random.default_rng(0), 3, 6, dimensions=20).reshape(18, 20).astype(
        float
    ), np.repeat([0, 1, 2], 6)


@parametrize_with_checks([RBFClassifier(), RBFClassifier(widths=1.0, normalise=False, ridge=0.1)])
def test_estimator(estimator, check):
    check(estimator)


def test_agrees_with_kernel_ridge(patterns):
    X, y = patterns
    ours = RBFClassifier(widths=0.5, normalise=False, ridge=0.05).fit(X[::2], y[::2])
    theirs = KernelRidge(alpha=0.05, kernel="rbf", gamma=4).fit(X[::2], np.eye(3)[y[::2]])
    assert ours.outputs(X) == pytest.approx(theirs.predict(X))


def test_one_class():
    assert list(RBFClassifier().fit([[0, 1]], ["Ada"]).predict([[5, 5]])) == ["Ada"]


def test_widths_by_equation_7():
    X, y = [[0], [3], [4]], [0, 1, 1]
    local = np.sqrt(np.array([9 + 16, 9 + 1, 16 + 1]) / 2 / 2)
    assert RBFClassifier().fit(X, y).widths_ == pytest.approx(local)
    assert RBFClassifier(widths="global").fit(X, y).widths_ == pytest.approx([local.mean()] * 3)
    assert list(RBFClassifier(widths=2).fit(X, y).widths_) == [2, 2, 2]


def test_gaussian_units_and_their_normalisation():
    centres, widths = np.array([[0.0], [3.0]]), np.array([1.0, 2.0])
    assert rbf.hidden(np.array([[2.0]]), centres, widths, normalise=False)[0] == pytest.approx(
        np.exp([-4, -0.25])
    )
    assert rbf.hidden(np.array([[2.0], [1e4]]), centres, widths, normalise=True).sum(
        1
    ) == pytest.approx(1)


def test_the_delta_rule_is_equation_6_pattern_by_pattern(patterns):
    X, y = patterns
    hidden, targets = rbf.hidden(X, X, 0.7, normalise=True), np.eye(3)[y]
    weights, change = targets.copy(), 0
    for fast in islice(rbf.delta_rule(hidden, targets, targets, 0.9, 0.3), 4):
        for outputs, target in zip(hidden, targets, strict=True):
            change = 0.9 * np.outer(outputs, target - outputs @ weights) + 0.3 * change
            weights += change
        assert fast == pytest.approx(weights)


def test_the_delta_rule_starts_at_the_targets_and_converges_to_the_exact_solve(patterns):
    start, loose, tight = (
        RBFClassifier(solver="delta", error_limit=limit).fit(*patterns)
        for limit in (1e3, 0.05, 1e-12)
    )
    assert np.array_equal(start.weights_, np.eye(3)[patterns[1]])
    assert 0 == start.epochs_ < loose.epochs_ < tight.epochs_
    assert 0.001 < loose.error_ < 0.05
    assert tight.weights_ == pytest.approx(RBFClassifier().fit(*patterns).weights_, abs=1e-4)
    with pytest.warns(ConvergenceWarning):
        assert (
            RBFClassifier(solver="delta", error_limit=0, max_epochs=7).fit(*patterns).epochs_ == 7
        )
    with pytest.raises(ValueError, match="diverged"):
        RBFClassifier(solver="delta", learning_rate=50).fit(*patterns)


def test_merging_takes_the_pair_furthest_from_other_classes_first():
    X, y = [[0], [1], [5], [6]], [0, 0, 0, 1]
    centres = {
        alpha: RBFClassifier(merge_alpha=alpha).fit(X, y).centres_.ravel().tolist()
        for alpha in (6, 5, 3)
    }
    assert centres == {6: [0, 1, 5, 6], 5: [0.5, 5, 6], 3: [2, 6]}


def test_missing_features_are_left_out_of_the_distance(patterns):
    X, y = patterns
    holed = X.copy()
    holed[:, :8] = np.nan
    assert rbf.squared_distances(holed, X) == pytest.approx(
        rbf.squared_distances(X[:, 8:], X[:, 8:])
    )
    assert RBFClassifier().fit(X, y).score(holed, y) == 1


def test_confidence_is_the_gap_between_outputs():
    network = RBFClassifier().fit([[0], [2]], [0, 1])
    assert network.confidence([[0], [1], [2]]) == pytest.approx([1, 0, 1], abs=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"widths": -1},
        {"widths": "wide"},
        {"solver": "sgd"},
        {"ridge": 1, "solver": "delta"},
        {"momentum": 1},
    ],
)
def test_wrong_options(patterns, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        RBFClassifier(**options).fit(*patterns)


@pytest.mark.parametrize(("side", "left"), [(12, 10), (25, 21), (50, 44), (100, 90)])
def test_dog_features_are_binary_and_of_unit_length(side, left):
    vector = dog.dog(np.random.default_rng(0).integers(0, 256, (100, 100), np.uint8), side)
    assert vector.shape == (left**2,)
    assert len(np.unique(vector)) == 2
    assert np.linalg.norm(vector) == pytest.approx(1)


def test_dog_agrees_with_scipy_on_compressed_grey_levels():
    small = np.random.default_rng(0).integers(0, 256, (25, 25), np.uint8)
    grey = np.clip(small.astype(float), *np.percentile(small, (10, 90)))
    narrow, broad = (
        ndimage.gaussian_filter(grey, sigma, radius=2)[2:-2, 2:-2] for sigma in (0.8, 1.28)
    )
    assert np.array_equal(dog.dog(small.repeat(4, 0).repeat(4, 1)) > 0, (narrow > broad).ravel())


def test_the_dog_window_is_on_the_nose():
    landmarks = np.array([[80.0, 80], [120, 80], [110, 105], [100, 120]])
    assert dog.nose_window(landmarks).to_window(landmarks[2]) == pytest.approx([49.5, 49.5])
