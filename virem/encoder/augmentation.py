"""Data augmentation: the same events as other vehicles and loggers would have recorded them."""

import torch
from torch import Generator, Tensor

from signals import faults
from signals.context import BLOCK_LENGTH, CHANNEL_AXES, SPAN_CENTRE, Channel
from signals.context_features import pad_inputs, scale_inputs
from signals.windows import CENTRE, LENGTH

TRAINED_FAULTS = ("noise", "offset", "gain", "rotation")
BARE_SHARE = 0.12
"""Of the rows, which lose their whole context."""


def augment(X: Tensor, is_artefact: Tensor, rng: Generator, noise_share: float = 0.25) -> Tensor:
    """Return model inputs with random faults, and with parts of their context removed.

    An artefact is neither resampled nor cut short, which would make it look like a crash.
    """

    def draw_uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(len(X), 1, 1, generator=rng, device=X.device)

    def draw_mask(share: float) -> Tensor:
        return draw_uniform(0, 1) < share

    inputs = scale_inputs(pad_inputs(X), draw_uniform(-0.1, 0.1).exp().flatten())
    inputs[..., Channel.SPEED, None] *= draw_uniform(0.8, 1.25) * ~draw_mask(0.1)
    is_motion = ~is_artefact[:, None, None]
    is_whole = ~inputs[..., Channel.PADDED, None].any(dim=1, keepdim=True)

    window = inputs[..., :3]
    stretched = faults.stretch_time(
        window, draw_uniform(-0.15, 0.15).exp(), draw_uniform(-0.5, 0.5)
    )
    window = torch.where(draw_mask(0.5) & is_motion & is_whole, stretched, window)
    window = faults.rotate_mount(window, draw_uniform(0, 10), rng)
    window = faults.add_offset(window, draw_uniform(0, 0.04) * draw_mask(0.5), rng)
    inputs[..., :3] = faults.add_noise(window, draw_mask(noise_share) * draw_uniform(0, 0.07), rng)

    steps = torch.arange(LENGTH, device=X.device).view(1, LENGTH, 1)
    # Clips end near their normal windows and never near their events, which must be no clue.
    before, after = (
        torch.where(draw_mask(0.12) & is_motion & is_whole, draw_uniform(0, 1) ** 1.5, 1)
        * SPAN_CENTRE
        for _ in range(2)
    )
    first, last = (
        (CENTRE - before.long()).clamp(min=0),
        (CENTRE + after.long()).clamp(max=LENGTH - 1),
    )
    is_recorded, block_offsets = (first <= steps) & (steps <= last), BLOCK_LENGTH * (steps - CENTRE)
    inputs[..., :3] = faults.pad_by_mirroring(inputs[..., :3], first, last.maximum(first + 1))
    inputs[..., Channel.PADDED, None] += ~is_recorded
    inputs[..., Channel.CLIPPED : Channel.MEAN_X] *= is_recorded
    inputs[..., Channel.MEAN_X : Channel.ATTRIBUTES] *= (-before <= block_offsets - 2) & (
        block_offsets + 2 <= after
    )

    # One log can hold several impacts, so a neighbour of the same size is no proof of a fault.
    jerk = window[:, CENTRE - 1 : CENTRE + 2].diff(dim=1).flatten(1).norm(dim=1)[:, None, None]
    for share in 0.1, 0.04:
        is_chosen = draw_mask(share) & is_motion & (steps == draw_uniform(0, LENGTH).long())
        inputs[..., Channel.NEIGHBOUR_JERK, None] += is_chosen * jerk * draw_uniform(0.6, 1.4)

    is_bare = draw_mask(BARE_SHARE) & is_motion
    inputs[..., 3:] *= ~is_bare
    is_vertical = inputs.new_tensor(CHANNEL_AXES) == 2
    return inputs * ~(is_vertical & torch.where(is_bare, draw_mask(0.5), draw_mask(0.06)))
