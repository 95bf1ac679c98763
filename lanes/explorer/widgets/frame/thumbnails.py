"""A small picture of each built-in data set, drawn from its own samples."""

import base64
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from lanes.data.catalogue import SOURCES, load_data
from lanes.plots.base.style import DIVERGING, category_colour
from lanes.utils.watching import stoppable

SIDE = 40


def thumbnails() -> list[list[str]]:
    """Each [name, summary, pixels]. Sets that are too large to load for a glance have no pixels."""
    sources = stoppable(SOURCES.items())
    return [[name, source.summary, "" if source.download_mb else _pixels(name)] for name, source in sources]


@cache
def _pixels(name: str) -> str:
    """RGBA bytes, row by row from the top, as text."""
    data = load_data(name)
    x, y = data.train
    if data.image_shape:
        image = x[0].reshape(data.image_shape).mean(0)
        rows, columns = (np.arange(SIDE) * length // SIDE for length in image.shape)
        colours = (255 - 255 * image / image.max())[np.ix_(rows, columns)].reshape(-1, 1).repeat(3, 1)
    else:
        down, across = np.indices((SIDE, SIDE)).reshape(2, -1) + 0.5
        samples = KDTree((x - x.min(0)) / np.ptp(x, axis=0) * SIDE)
        distance, nearest = samples.query(np.c_[across, SIDE - down])
        if data.schema.classes:
            colours = _rgb([category_colour(int(each)) for each in y[nearest]])
            colours[distance > 1.2] = 255
        elif data.picture_size:
            colours = np.repeat(255 * y[nearest, None], 3, 1)
        else:
            shades = (y[nearest] - y.min()) / np.ptp(y) * (len(DIVERGING) - 1)
            colours = _rgb(list(DIVERGING))[shades.astype(int)]
    return base64.b64encode(np.c_[colours, np.full(SIDE**2, 255)].astype(np.uint8).tobytes()).decode()


def _rgb(colours: list[str]) -> np.ndarray:
    return np.array([list(bytes.fromhex(colour[1:7])) for colour in colours])
