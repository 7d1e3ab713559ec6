import numpy as np
import pytest
import torch
from scipy.ndimage import median_filter

from signals.features import SPANS, compute_peak_features, compute_traces, compute_window_features

every_view = pytest.mark.parametrize(
    "view", [compute_window_features, compute_peak_features, compute_traces]
)


@pytest.fixture
def X():
    return torch.randn(30, 51, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


@every_view
def test_left_and_right_look_the_same(view, X):
    torch.testing.assert_close(view(X * torch.tensor([1, -1, 1])), view(X))


@every_view
def test_a_window_is_described_without_regard_to_its_neighbours(view, X):
    torch.testing.assert_close(view(X)[7:8], view(X[7:8]))
    assert view(X[:0]).shape[1:] == view(X).shape[1:]


@every_view
def test_silence_and_glitches_stay_finite(view, X):
    assert view(torch.cat([0 * X, 1e4 * X]).float()).isfinite().all()


def test_span_summaries_match_plain_numpy(X):
    features = compute_window_features(X).numpy()
    for axis in (0, 2):
        a = X[..., axis].numpy()
        jerk = np.diff(a, axis=1, prepend=a[:, :1])
        pulse = a - median_filter(a, (1, 5), mode="nearest")
        for signal in (a, jerk, pulse):
            for start, stop in SPANS:
                span = signal[:, start:stop]
                for expected in span.max(1), span.min(1), np.sqrt((span**2).mean(1)):
                    assert np.isclose(features, expected[:, None]).all(axis=0).any()
