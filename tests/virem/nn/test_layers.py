import pytest
import torch

from virem.nn import layers


@pytest.mark.skipif(not layers.NATIVE_BFLOAT16, reason="this CPU trains in float32")
def test_mixed_precision_keeps_the_gradient_and_leaves_predictions_exact(monkeypatch):
    with layers.seeded(0):
        network, x = layers.mlp(153, 500, 500, 2), torch.randn(256, 153)

    def gradient_and_prediction():
        slopes = torch.autograd.grad(network(x).square().mean(), list(network.parameters()))
        with torch.no_grad():
            return torch.cat([slope.flatten() for slope in slopes]), network(x)

    mixed, prediction = gradient_and_prediction()
    monkeypatch.setattr(layers, "NATIVE_BFLOAT16", False)
    exact, exact_prediction = gradient_and_prediction()
    assert mixed.dtype == torch.float32
    assert 0 < (mixed - exact).norm() < 0.05 * exact.norm()
    assert torch.equal(prediction, exact_prediction)
