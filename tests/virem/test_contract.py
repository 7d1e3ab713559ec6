"""What every classifier in the package promises. A new one is found, and must be listed here."""

import importlib
import inspect
import pickle
import pkgutil
from functools import cache

import numpy as np
import pytest
import torch
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import virem
from signals.errors import InputError
from virem import VIREM
from virem.base import OrdinalClassifier
from virem.baselines import (
    GBDT,
    MAML,
    DeepSVDD,
    FeatureTrees,
    FocalMLP,
    OversampledMLP,
    PeakRule,
    SHRP2Triggers,
)
from virem.cone import CONE
from virem.gamma_nn import GammaNN
from virem.shapelets import Shapelets
from virem.structured import StructuredSVM

FEW_TREES = {"max_iter": [3], "learning_rate": [0.5], "min_samples_leaf": [3]}
CLASSIFIERS = {
    "virem": VIREM(steps=20, random_state=0),
    "paper": VIREM(preset="paper", steps=8, random_state=0),
    "oversampled": OversampledMLP({"ratio": [0.2]}, steps=5, random_state=0),
    "focal": FocalMLP({"alpha": [0.5], "gamma": [2]}, steps=5, random_state=0),
    "maml": MAML({"inner_rate": [0.001]}, steps=4, random_state=0),
    "svdd": DeepSVDD({"rate": [1e-5]}, steps=1, random_state=0),
    "gbdt": GBDT(FEW_TREES | {"l2_regularization": [1]}, random_state=0),
    "feature-trees": FeatureTrees(FEW_TREES | {"max_leaf_nodes": [4]}, random_state=0),
    "peak": PeakRule(random_state=0),
    "triggers": SHRP2Triggers(),
    "gamma-nn": GammaNN(folds=3, random_state=0),
    "cone": CONE(PeakRule(random_state=0), max_fits=3),
    "shapelets": Shapelets(count=3, steps=5, random_state=0),
    "structured": StructuredSVM(alpha=0.01, steps=50, random_state=0),
}
ORDINAL = [name for name, model in CLASSIFIERS.items() if isinstance(model, OrdinalClassifier)]

every = pytest.mark.parametrize("name", CLASSIFIERS)
every_ordinal = pytest.mark.parametrize("name", ORDINAL)


def sample(name, seed=0):
    """Quiet windows, of which one in four shakes, with a pulse that grows with its level."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat([0, 1, 2], [72, 12, 12]))
    X = rng.normal(0, np.where(y, 0.15, 0.01)[:, None, None], (len(y), 51, 3))
    X[:, 22:29, 0] -= y[:, None] * np.hanning(7)
    X = X.astype(np.float32)
    return X if name in ORDINAL else X[:, 20:31, 0], y, np.arange(len(y)) % 6


@cache
def fitted(name):
    X, y, groups = sample(name)
    return clone(CLASSIFIERS[name]).fit(X, y, groups=groups)


def outputs(model, X):
    ordinal = isinstance(model, OrdinalClassifier)
    return model.predict_proba(X) if ordinal else model.decision_function(X)


def assert_distributions(model, X, levels):
    at_least, proba = model.predict_at_least(X), model.predict_proba(X)
    assert at_least.shape == (len(X), levels)
    assert proba.shape == (len(X), levels + 1)
    assert (proba >= 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_allclose(proba[:, :0:-1].cumsum(axis=1)[:, ::-1], at_least, atol=1e-12)


def test_every_classifier_is_listed():
    modules = pkgutil.walk_packages(virem.__path__, "virem.")
    found = {
        member
        for module in modules
        for _, member in inspect.getmembers(importlib.import_module(module.name), inspect.isclass)
        if issubclass(member, ClassifierMixin)
        and member.__module__ == module.name
        and not inspect.isabstract(member)
    }
    assert found == {type(model) for model in CLASSIFIERS.values()}


@every
def test_settings_survive_fitting_and_a_clone_is_unfitted(name):
    model = fitted(name)
    assert is_classifier(model)
    assert repr(model.get_params()) == repr(CLASSIFIERS[name].get_params())
    with pytest.raises(NotFittedError):
        clone(model).predict(sample(name)[0])


@every
def test_it_learns_an_easy_problem(name):
    X, y, _ = sample(name, seed=1)
    assert roc_auc_score(y > 0, -outputs(fitted(name), X)[:, 0]) > 0.95
    assert fitted(name).predict(X).shape == y.shape
    assert set(fitted(name).predict(X)) <= {0, 1, 2}


@every
def test_a_fit_depends_on_its_seed_alone_and_disturbs_nothing(name):
    X, y, groups = sample(name)
    expected, before = outputs(fitted(name), X), X.copy()
    torch.manual_seed(123)
    state = torch.get_rng_state()
    model = pickle.loads(pickle.dumps(fitted(name)))
    np.testing.assert_array_equal(outputs(model, X), expected)

    assert model.fit(X, y.tolist(), groups=[f"car {group}" for group in groups]) is model
    np.testing.assert_array_equal(outputs(model, X), expected)
    np.testing.assert_array_equal(X, before)
    assert torch.equal(torch.get_rng_state(), state)


@every
def test_a_row_gets_the_same_answer_however_it_is_given(name):
    model, X = fitted(name), sample(name, seed=1)[0][:12]
    expected = outputs(model, X)
    read_only = X.copy()
    read_only.flags.writeable = False
    for same in X.astype(np.float64), X.tolist(), np.asfortranarray(X), read_only:
        np.testing.assert_allclose(outputs(model, same), expected, atol=1e-4)
    np.testing.assert_allclose(outputs(model, X[::-1])[::-1], expected, atol=1e-4)
    np.testing.assert_allclose(outputs(model, X[:1]), expected[:1], atol=1e-4)
    assert outputs(model, X[:0]).shape == (0, 3)
    assert model.predict(X[:0]).shape == (0,)


@every
def test_it_cross_validates_in_a_pipeline(name):
    X, y, groups = sample(name)
    pipeline = make_pipeline(FunctionTransformer(lambda ms2: ms2 / 9.81), CLASSIFIERS[name])
    split = [next(GroupKFold(2).split(X, y, groups))]
    (accuracy,) = cross_val_score(pipeline, 9.81 * X, y, cv=split, error_score="raise")
    assert 0.5 < accuracy <= 1


@every
def test_bad_input_is_refused(name):
    X, y, _ = sample(name)
    holed = X.copy()
    holed[3, 5] = np.nan
    for rows, labels, cause in (holed, y, "NaN"), (X, y[1:], "96"), (X, y + 0.5, "integers"):
        with pytest.raises(ValueError, match=cause):
            clone(CLASSIFIERS[name]).fit(rows, labels)
    with pytest.raises(ValueError, match="NaN"):
        fitted(name).predict(holed)
    with pytest.raises(ValueError, match=r"shape|features"):
        fitted(name).predict(X[:, 1:])


@every_ordinal
def test_probabilities_are_distributions_even_far_from_the_training_data(name):
    X = sample(name, seed=1)[0][:8]
    assert_distributions(fitted(name), np.concatenate([X, 0 * X, 100 * X]), levels=2)
    assert fitted(name).classes_.tolist() == [0, 1, 2]


@every_ordinal
def test_it_copes_with_empty_levels_ungraded_crashes_weights_and_two_axes(name):
    X, y, groups = sample(name)
    X[..., 2] = 0
    weight = np.where(y > 0, 1.0, 5.0)
    weight[:3] = 0
    model = clone(CLASSIFIERS[name]).set_params(levels=4)
    model.fit(X, np.where(y == 2, 3, y), groups, weight, graded=groups > 1)
    assert_distributions(model, X, levels=4)
    assert roc_auc_score(y > 0, model.predict_at_least(X)[:, 0]) > 0.9


@every_ordinal
def test_it_fits_a_single_crash_as_one_level(name):
    X, y, _ = sample(name)
    rows = np.append(np.flatnonzero(y == 0)[:20], y.argmax())
    assert_distributions(clone(CLASSIFIERS[name]).fit(X[rows], y[rows] > 0), X, levels=1)


@every_ordinal
def test_labels_that_it_cannot_learn_from_are_refused(name):
    X, y, _ = sample(name)
    with pytest.raises(InputError, match="both crashes"):
        clone(CLASSIFIERS[name]).fit(X, 0 * y)
    with pytest.raises(InputError, match="levels=1"):
        clone(CLASSIFIERS[name]).set_params(levels=1).fit(X, y)
