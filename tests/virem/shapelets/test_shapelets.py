import numpy as np
import pytest
import torch

from signals.errors import InputError
from virem.shapelets import Shapelets
from virem.shapelets.signatures import find_best_match, find_signatures
from virem.shapelets.softmax import fit_softmax

PULSES = {1: (1, 0.5), 2: (0, -2.0)}  # the axis and height of each level's pulse


def make_pulse_windows(seed):
    """Return two-axis windows with a level-specific pulse near the centre, and their levels."""
    rng = np.random.default_rng(seed)
    y = np.repeat([0, 1, 2], [100, 25, 25])
    X = rng.normal(0, 0.02, (len(y), 51, 3)) * (1, 1, 0)
    for row in np.flatnonzero(y):
        (axis, height), start = PULSES[y[row]], rng.integers(20, 25)
        X[row, start : start + 7, axis] += height * np.hanning(7)
    return X.astype(np.float32), y


@pytest.fixture(scope="module")
def model():
    return Shapelets(count=3, steps=120, random_state=0).fit(*make_pulse_windows(0))


def test_shapelets_have_three_lengths_and_zero_missing_axis(model):
    assert model.score(*make_pulse_windows(1)) > 0.97
    assert [shapelet.shape for shapelet in model.shapelets_] == [
        (n, 3) for n in np.repeat([10, 20, 31], 3)
    ]
    assert not any(shapelet[:, 2].any() for shapelet in model.shapelets_)


def test_critic_halves_distance_to_real_subsequences(model):
    X, y = make_pulse_windows(0)
    plain = Shapelets(count=3, steps=120, critic=False, random_state=0).fit(X, y)
    adversarial_distance, plain_distance = (
        np.mean([find_best_match(shapelet, X)[2] for shapelet in fitted.shapelets_])
        for fitted in (model, plain)
    )
    assert adversarial_distance < plain_distance / 2


def test_response_is_maximum_inner_product(model):
    X = make_pulse_windows(1)[0][-3:]

    def compress(signal):
        return 2 * np.arcsinh(signal / model.scale_)

    expected = [
        [
            max(
                np.sum(compress(shapelet) * compress(x[t : t + len(shapelet)]))
                for t in range(52 - len(shapelet))
            )
            for shapelet in model.shapelets_
        ]
        for x in X
    ]
    np.testing.assert_allclose(model.transform(X), expected, atol=1e-3)


def test_best_match_locates_source_subsequence():
    X = make_pulse_windows(0)[0]
    assert find_best_match(X[7, 12:32] + 0.001, X) == (7, 12, pytest.approx(0.001, rel=1e-3))


def test_signatures_recover_pulse_of_each_level():
    X, y = make_pulse_windows(0)
    signatures = find_signatures(X, y, np.arange(len(y)), steps=100)
    assert [(signature.level, len(signature.shapelet)) for signature in signatures] == [
        (level, length) for level in (1, 2) for length in (10, 20, 31)
    ]
    for signature in signatures:
        axis, height = PULSES[signature.level]
        subsequence = X[signature.row, signature.start : signature.start + len(signature.shapelet)]
        assert y[signature.row] == signature.level
        assert signature.distance == pytest.approx(
            np.sqrt(np.mean((subsequence - signature.shapelet) ** 2)), rel=1e-4
        )
        assert (signature.shapelet[:, axis] / height).max() == pytest.approx(1, abs=0.4)


def test_softmax_recovers_probabilities_with_weights_and_partial_labels():
    rng = torch.Generator().manual_seed(0)
    x = 3 + 2 * torch.randn(6000, 1, generator=rng)
    expected = (x * torch.tensor([0, 0.5, 1]) - torch.tensor([0, 3, 6])).softmax(dim=1)
    y = expected.multinomial(1, generator=rng)[:, 0]
    odd = torch.arange(len(y)) % 2 == 1
    allowed = torch.arange(3) == y[:, None]
    allowed[odd & (y > 0), 1:] = True
    kept = odd | (y > 0)
    weight, fold = torch.where(y > 0, 1.0, 2.0), torch.arange(len(y)) % 3
    coefficients = fit_softmax(x[kept], allowed[kept], weight[kept], fold[kept])
    assert (
        (x @ coefficients[:-1] + coefficients[-1]).softmax(dim=1) - expected
    ).abs().mean() < 0.015


def test_short_series_are_rejected():
    with pytest.raises(InputError, match="series"):
        Shapelets().fit(np.zeros((4, 3)), [0, 1, 0, 1])
