"""Features of a model input, in torch: its size, and a description that no scaling changes.

Scaling an input means multiplying every acceleration in it by one factor. A model that is
monotone in the size, and sees nothing else that scaling changes, is monotone in violence.
"""

import torch
from torch import Tensor

from signals.context import INPUT_SHAPE, MEAN_CHANNELS, SPEED_OFFSET_KMH, Attribute, Channel
from signals.features import compress_range, compute_peak_features, compute_window_features
from signals.windows import CENTRE, HEADING_TAPER, LENGTH

VERTICAL_WEIGHT = 0.4
"""In the size. Roads shake a vehicle vertically far more than sideways."""
MIN_SIZE_G = 0.02
REFERENCE_SIZE_G = 0.7
"""Inputs are scaled to this size, which is that of a usual crash."""
WINDOW_FEATURE_COUNT, FEATURE_COUNT, GATE_FEATURE_COUNT = 592, 823, 26

_ACCELERATION_CHANNELS = [
    *range(3),
    *range(Channel.NATIVE_PEAK, Channel.VERTICAL_JERK + 1),
    Channel.NEIGHBOUR_JERK,
]
_BLOCK_SPANS = (
    *((0, 10), (10, 16), (16, 20), (0, 20)),
    *((31, 35), (35, 40), (40, 45), (45, LENGTH), (31, LENGTH)),
)
_GATE_SPANS = (
    (1, 10),
    (10, 17),
    (17, 21),
    (21, 24),
    (24, 27),
    (27, 30),
    (30, 34),
    (34, 42),
    (42, 51),
)
_SPEED_BLOCKS = [0, 12, 18, 22, 26, 28, 30, 33, 37, 43, 50]
_PULSE_WIDTHS = (1, 2, 3, 5, 9, 15)
_FLOOR = 2e-3


def compute_size(X: Tensor) -> Tensor:
    """Return the (n,) peak accelerations of windows or inputs, in g, with the vertical reduced."""
    x, y, z = X[..., :3].unbind(dim=2)
    power = torch.addcmul(x * x, y, y).addcmul_(z, z, value=VERTICAL_WEIGHT**2)
    return power.amax(dim=1).sqrt().clamp(min=MIN_SIZE_G)


def scale_inputs(inputs: Tensor, factor: Tensor) -> Tensor:
    """Multiply every acceleration of the (n, 51, 15) inputs by the (n,) factors."""
    gains = inputs.new_ones(len(inputs), inputs.shape[2])
    gains[:, _ACCELERATION_CHANNELS] = factor[:, None]
    return inputs * gains[:, None]


def compute_shape_features(X: Tensor) -> Tensor:
    """Describe windows or inputs by a table of shape (n, FEATURE_COUNT) that scaling preserves.

    All but the last 23 columns are also invariant to the sensor's heading. Those are zero where
    the heading is unknown.
    """
    inputs = scale_inputs(pad_inputs(X), REFERENCE_SIZE_G / compute_size(X))
    heading_known = 1 - inputs[:, Attribute.HEADING_UNKNOWN, Channel.ATTRIBUTES, None]
    directed = compress_range(compute_peak_features(inputs[..., :3]))
    channels = inputs.permute(2, 1, 0).contiguous()
    cos, sin = _rotate_to_main_force(channels)
    rows = [
        *_describe_pulse(channels),
        *_describe_blocks(channels),
        *_describe_speed(channels[Channel.SPEED]),
        *_describe_neighbours(channels),
        *_describe_logger(channels),
    ]
    columns = [
        compress_range(compute_window_features(channels[:3].permute(2, 1, 0))),
        torch.cat([torch.atleast_2d(row).flatten(end_dim=-2) for row in rows]).T,
        torch.column_stack([directed, cos, sin.abs()]) * heading_known,
    ]
    return torch.cat(columns, dim=1)


def compute_gate_features(X: Tensor, size: Tensor) -> Tensor:
    """Describe windows of the given `compute_size` by (n, 26) features, at a fiftieth of the cost.

    They are invariant to scaling and to the heading: the slow force and the jerk in each span.
    """
    accel = X[..., :3].permute(2, 0, 1)
    spans = _build_span_means(_GATE_SPANS, X).T
    x, y, _ = accel @ spans
    x_jerk, y_jerk, z_jerk = accel.diff(dim=2).square_() @ spans[1:]
    powers = [torch.addcmul(x * x, y, y), x_jerk + y_jerk, z_jerk[:, 1:]]
    return (torch.cat(powers, dim=1) / size.square()[:, None] + 1e-4).log_()


def pad_inputs(X: Tensor) -> Tensor:
    """Return windows as inputs with no context, like `signals.context.pad_context`."""
    return torch.nn.functional.pad(X, (0, INPUT_SHAPE[1] - X.shape[2]))


def _rotate_to_main_force(channels: Tensor) -> tuple[Tensor, Tensor]:
    """Rotate (15, 51, n) channels about z in place, and return the angle's cosine and sine."""
    taper = torch.as_tensor(HEADING_TAPER, device=channels.device)
    weighted = channels[:2] * channels[:2].square().sum(dim=0)
    angle = torch.atan2(*(-taper @ weighted).flip(0))
    cos, sin = angle.cos(), angle.sin()
    for first in 0, Channel.MEAN_X:
        x, y = channels[first : first + 2]
        channels[first : first + 2] = torch.stack([cos * x + sin * y, cos * y - sin * x])
    return cos, sin


def _build_span_means(spans: tuple[tuple[int, int], ...], like: Tensor) -> Tensor:
    """Return a (len(spans), 51) matrix whose rows average the steps from `start` to `stop`."""
    start, stop = like.new_tensor(spans).T[..., None]
    steps = torch.arange(LENGTH, device=like.device)
    return ((start <= steps) & (steps < stop)) / (stop - start)


def _log(values: Tensor) -> Tensor:
    return (values + _FLOOR).log()


def _describe_pulse(channels: Tensor) -> list[Tensor]:
    """Heading-invariant measures of the window: delta-V by width, isolation and repeats."""
    accel = channels[:3] * (1 - channels[Channel.PADDED])
    sums = torch.nn.functional.pad(accel.cumsum(dim=1), (0, 0, 1, 0))
    rows = []
    for width in _PULSE_WIDTHS:
        x, y, z = (sums[:, width:] - sums[:, :-width]).square_() / width**2
        rows += [(x + y).amax(dim=0).sqrt(), _log(z.amax(dim=0).sqrt())]
    power = accel.square()
    horizontal = (power[0] + power[1]).sqrt()
    near = slice(CENTRE - 6, CENTRE + 7)
    peak_offset = (torch.arange(LENGTH, device=accel.device) - CENTRE).float() @ (
        10 * horizontal
    ).softmax(dim=0)
    axis_peaks = accel[:, CENTRE - 1 : CENTRE + 2].abs().amax(dim=1)
    steps = channels[:3].diff(dim=1).abs().amax(dim=0)
    large = power[:, 1:].sum(dim=0) > 0.1
    frozen = steps < 1e-5
    return [
        *rows,
        _log(horizontal[near] + 0.01),
        compress_range(accel[2, near]),
        _log(axis_peaks),
        peak_offset / 10,
        (large & (steps < 0.02)).sum(dim=0).float().log1p(),
        frozen[:CENTRE].float().mean(dim=0),
        frozen[CENTRE:].float().mean(dim=0),
    ]


def _describe_blocks(channels: Tensor) -> list[Tensor]:
    """The slow motion and the vibration in each span of blocks before and after the window."""
    recorded = (channels[Channel.HORIZONTAL_JERK] > 0).float()
    x, y, z = channels[MEAN_CHANNELS]
    horizontal = torch.hypot(x, y)
    drift = torch.hypot(*(axis.diff(dim=0, prepend=axis[:1]) for axis in (x, y)))
    jerks = channels[[Channel.HORIZONTAL_JERK, Channel.VERTICAL_JERK]]
    sizes = torch.cat([torch.stack([horizontal, z.abs(), drift]), jerks])
    series = torch.cat([compress_range(x)[None], _log(sizes) + 3]) * recorded
    spans = _build_span_means(_BLOCK_SPANS, channels)
    shares = spans @ recorded
    means = spans @ series / shares.clamp(min=1e-3)
    before, after = slice(20), slice(31, None)
    peaks = [_log(sizes[:, side].amax(dim=1)) for side in (before, after)]
    has_both = (shares[3] > 0) & (shares[-1] > 0)
    return [shares, means, *peaks, (means[:, -1] - means[:, 3]) * has_both]


def _describe_speed(speed: Tensor) -> list[Tensor]:
    """The logged speed, its change, and how often it is renewed."""
    known = speed > 0
    steps = torch.arange(LENGTH, device=speed.device)[:, None]
    first_known = known.float().max(dim=0).indices
    kmh = (
        (speed - SPEED_OFFSET_KMH)
        .clamp(min=0)
        .gather(0, (steps * known).cummax(dim=0).values.maximum(first_known))
    )
    change = kmh.diff(dim=0)
    renewed = (change != 0).float()
    onset_kmh, min_after_kmh = kmh[CENTRE - 1], kmh[CENTRE:].amin(dim=0)
    deviations = (
        torch.stack([min_after_kmh, kmh[CENTRE:].amax(dim=0), *kmh[_SPEED_BLOCKS]]) - onset_kmh
    )
    spans = (slice(20), slice(20, 30), slice(30, 40), slice(40, None))
    return [
        *(known[span].float().mean(dim=0) for span in spans),
        *(renewed[span].mean(dim=0).sqrt() for span in spans),
        *(((kmh < 3) & known)[span].float().mean(dim=0) for span in spans),
        (kmh[_SPEED_BLOCKS] / 5).log1p(),
        (deviations / 3).asinh(),
        (min_after_kmh + 3) / (onset_kmh + 3),
        (change[22:30].amin(dim=0) / 2).asinh(),
        (change[22:30].amax(dim=0) / 2).asinh(),
        (change.amin(dim=0) / 2).asinh(),
    ]


def _describe_neighbours(channels: Tensor) -> list[Tensor]:
    """The other peaks of the trip, against this one."""
    jerk = channels[Channel.NEIGHBOUR_JERK]
    own = channels[:3, CENTRE - 1 : CENTRE + 2].diff(dim=1).square().sum(dim=(0, 1)).sqrt()
    known = (jerk > 0).float()
    ratio = (_log(jerk) - _log(own)) * known
    rows = [_log(own), _log(jerk.topk(8, dim=0).values[[0, 1, 3, 7]])]
    for side in slice(CENTRE), slice(CENTRE + 1, None), slice(CENTRE - 4, CENTRE + 5):
        count = known[side].sum(dim=0)
        rows += [
            count.log1p(),
            ratio[side].sum(dim=0) / count.clamp(min=1),
            _log(jerk[side].amax(dim=0)),
        ]
    similar = torch.stack([ratio > -0.7, ratio > -0.2, ratio.abs() < 0.03]) * known
    return [*rows, similar.sum(dim=1).log1p()]


def _describe_logger(channels: Tensor) -> list[Tensor]:
    """Padding, clipping, the pulse at the log's own rate, the sensor's tilt and the attributes."""
    spans = slice(CENTRE - 2), slice(CENTRE - 2, CENTRE + 3), slice(CENTRE + 3, None)
    native, attributes = channels[Channel.NATIVE_PEAK], channels[Channel.ATTRIBUTES]
    has_native = attributes[Attribute.NATIVE_RATE_HZ] > 0
    magnitude = channels[:3].square().sum(dim=0).sqrt()
    crest = (_log(native + 0.01) - _log(magnitude + 0.01)) * (native > 0)
    marks = channels[[Channel.PADDED, Channel.CLIPPED]]
    return [
        *(marks[:, span].sum(dim=1).log1p() for span in spans),
        crest[CENTRE - 2 : CENTRE + 3],
        *((_log(native[span].amax(dim=0)) * has_native) for span in spans),
        *((_log(native[span].mean(dim=0)) * has_native) for span in spans),
        channels[Channel.TILT, [18, 24, 27, 32]],
        channels[Channel.TILT].amax(dim=0),
        attributes[[Attribute.HEADING_UNKNOWN, Attribute.HEADING_ASSUMED]],
        attributes[Attribute.TURN_COUNT].log1p(),
        has_native.float(),
        (attributes[Attribute.NATIVE_RATE_HZ].clamp(5, 100) / 10).log() * has_native,
    ]
