"""A picture as a data set: a pixel's position is the input, and its brightness or colour is the target."""

from dataclasses import replace
from functools import partial

import numpy as np

from lanes.data.dataset import Data, Protocol, Sampling, Source, Split
from lanes.data.schema import Schema
from lanes.data.splitting import split_sizes

SIDE = 64
PROTOCOL = Protocol(learning_rates=(3e-3, 1e-3), batch_size=64)
COLOURS = ("red", "green", "blue")
_SPAN = 40
"""The longer side as the network sees it. The default initialisation then gives a first layer about the
frequencies of Sitzmann et al. (2020)."""
_FINER = 4


def picture_data(name: str, pixels: np.ndarray, sampling: Sampling) -> Data:
    """Split `pixels` at random. They are (height, width, 1 or 3) from 0 to 1, with the top row first.

    The inputs count pixels from the lower left corner, so that every map is the right way up. The targets are
    not scaled, and so the loss is the mean squared error from which `psnr` follows.
    """
    height, width, channels = pixels.shape
    truth = partial(_look_up, pixels[::-1, :, 0] if channels == 1 else pixels[::-1])
    order = sampling.stream(0).permutation(height * width)
    x = np.column_stack([order % width, order // width]) + 0.5
    train, validation, test = (
        Split(part, truth(part)) for part in np.split(x, np.cumsum(split_sizes(len(x))[:2]))
    )
    scale = max(height, width) / _SPAN
    schema = Schema(("x", "y"), "brightness", (), (width / 2, height / 2), (scale, scale), target_shift=0.5)
    if channels > 1:
        several = {"targets": COLOURS, "target_shifts": (0.5,) * 3, "target_scales": (1.0,) * 3}
        schema = replace(schema, target=", ".join(COLOURS), target_shift=0.0, **several)  # type: ignore[arg-type]
    return Data(name, schema, train, validation, test, None, PROTOCOL, truth, picture_size=(width, height))


def psnr(loss: np.ndarray | float) -> np.ndarray:
    """Turn a picture's loss into the peak signal-to-noise ratio, in decibels."""
    with np.errstate(divide="ignore"):
        return -10 * np.log10(loss)


def _look_up(upright: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Give the pixel under each point, and NaN outside the picture."""
    size = np.array(upright.shape[1::-1])
    found = upright[tuple(np.clip(x, 0, size - 1).astype(int).T[::-1])]
    found[((x < 0) | (x > size)).any(1)] = np.nan
    return found


def _lighthouse() -> np.ndarray:
    """Draw a scene with smooth shading, straight and curved edges, stripes and ripples."""
    down, x = (np.indices((SIDE * _FINER,) * 2) + 0.5) / (SIDE * _FINER)
    y, from_tower = 1 - down, np.abs(x - 0.3)
    layers = [
        (y > 0, 0.9 - 0.45 * y),  # the sky
        (np.hypot(x - 0.76, y - 0.76) < 0.11, 1.0),  # the sun
        (y < 0.4, 0.42 + 0.16 * np.sin(9 / (0.62 - np.minimum(y, 0.4)) + 2 * np.sin(11 * x))),  # the sea
        ((y > 0.36) & (x > 0.66) & (y < 0.56 - 1.5 * (x - 0.66)), 0.98),  # a sail
        ((y > 0.3) & (y < 0.35) & (np.abs(x - 0.72) < y - 0.23), 0.08),  # its boat
        ((y > 0.2) & (y < 0.76) & (from_tower < 0.125 - 0.08 * y), np.where(y % 0.2 < 0.1, 0.95, 0.25)),
        ((y > 0.76) & (y < 0.83) & (from_tower < 0.045), 1.0),  # the lamp
        ((y > 0.83) & (y < 0.92 - from_tower), 0.08),  # its roof
        (y < 0.28 - 2.2 * (x - 0.26) ** 2, 0.05 + 0.5 * y),  # the rock
    ]
    fine = np.select(*zip(*layers[::-1], strict=True))
    # Rounded to eight bits, so that the last digits of a machine's sine do not change a stored run's key.
    return np.round(255 * fine.reshape(SIDE, _FINER, SIDE, _FINER, 1).mean((1, 3)) + 0.01) / 255


SOURCE = Source(
    "picture",
    f"a lighthouse, {SIDE} × {SIDE} grey pixels",
    PROTOCOL,
    lambda sampling: picture_data("picture", _lighthouse(), sampling),
    group="picture",
    options=("seed",),
)
