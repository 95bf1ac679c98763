"""A user's picture file, read as it looks in a viewer and shrunk to a size that trains quickly."""

import io
import re
from dataclasses import replace

import numpy as np

from lanes.data.dataset import Data, Sampling
from lanes.data.sets.pictures import picture_data
from lanes.utils.errors import LanesError, checked_int

SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".gif",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
    ".avif",
    ".heic",
)
USUAL_SIDE, MIN_SIDE, MAX_SIDE = 128, 4, 2048
MAX_PIXELS = 50_000_000
KEEP_MORE = " To keep more, raise max_side (--max-side)."
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "AVIF")  # others would start other programs
_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II\*\0|MM\0\*|RIFF.{4}WEBP|\0.{3}ftyp", re.S
)


def is_picture(name: str, content: bytes) -> bool:
    return bool(_SIGNATURE.match(content)) or name.lower().endswith(SUFFIXES)


def read_picture(name: str, content: bytes, max_side: int | None = None, seed: int = 0) -> Data:
    """Make a data set of a picture file. Its `notes` say how the picture was changed."""
    from PIL import Image

    side = checked_int("max_side", USUAL_SIDE if max_side is None else max_side, MIN_SIDE, MAX_SIDE)
    notes: list[str] = []
    try:
        pixels = _decoded(content, side, notes)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise LanesError(
            f"{name} is too large: the limit is {MAX_PIXELS // 10**6} million pixels. Save a smaller copy."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError) as error:
        raise LanesError(
            f"{name} is cut off, damaged, or no picture that lanes can read. Save it again as PNG or JPEG."
        ) from error
    if min(pixels.shape[:2]) < MIN_SIDE:
        raise LanesError(
            f"{name} comes to {pixels.shape[1]} × {pixels.shape[0]} pixels, and each side needs {MIN_SIDE}. "
            "Give a larger or squarer picture."
        )
    if not np.ptp(pixels, (0, 1)).any():
        raise LanesError(
            f"{name} has one colour all over, so there is nothing to learn. Give another picture."
        )
    data = picture_data(name, pixels if np.ptp(pixels, 2).any() else pixels[..., :1], Sampling(seed=seed))
    return replace(data, notes=tuple(notes))


def _decoded(content: bytes, side: int, notes: list[str]) -> np.ndarray:
    """Give (height, width, channels) from 0 to 1."""
    from PIL import Image, ImageOps

    image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
    whole = max(image.size), min(image.size)
    image.draft(None, (2 * side, 2 * side))  # a JPEG can be decoded at a fraction of its size
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if getattr(image, "is_animated", False) and image.format != "MPO":
        notes.append("It has several frames, and the first is used.")
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):  # cameras and instruments seldom fill 16 or 32 bits
        image = image.convert("F")
        if not np.isfinite(np.asarray(image)).all():
            raise ValueError("Some pixels are not numbers.")
        notes.append(
            "It has more than 8 bits a pixel. Its darkest value is taken as 0, and its brightest as 1."
        )
    else:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if whole[0] > side:
        size = [max(1, round(length * side / max(image.size))) for length in image.size]
        image = image.resize((size[0], size[1]), Image.Resampling.BOX)
        was = whole if size[0] >= size[1] else whole[::-1]
        notes.append(
            f"It was shrunk from {was[0]:,} × {was[1]:,} to {size[0]} × {size[1]} pixels.{KEEP_MORE}"
        )
    pixels = np.atleast_3d(np.asarray(image, float))
    if image.mode == "F":
        return (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    opacity = pixels[..., 3:] / 255 if image.mode == "RGBA" else np.ones(1)
    if opacity.min() < 1:
        notes.append("Its transparent parts are taken as white.")
    return pixels[..., :3] / 255 * opacity + 1 - opacity
