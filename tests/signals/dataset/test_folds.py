import numpy as np

from signals.dataset.folds import FOLD_COUNT, assign_folds


def test_folds_never_change_between_releases():
    assert assign_folds(["van17", "007", "Škoda 3", "1001"]).tolist() == [1, 1, 2, 3]
    assert assign_folds(["VAN17"]).tolist() == [1]


def test_a_fold_does_not_depend_on_the_other_vehicles_and_folds_are_even():
    names = [f"van{number}" for number in range(2000)]
    folds = assign_folds(names)
    assert np.array_equal(assign_folds(names[::-7]), folds[::-7])
    assert np.abs(np.bincount(folds) - 2000 / FOLD_COUNT).max() < 60
