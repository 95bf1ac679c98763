"""Undoing gzip and Unix compress, up to a size: a small file can unpack to any amount."""

import gzip
import io
import zlib

from lanes.utils.errors import LanesError


def unpacked(content: bytes, limit: int, name: str) -> bytes:
    """Return `content` without its compression, if it has any.

    The first bytes decide: browsers rename files.
    """
    try:
        if content[:2] == b"\x1f\x8b":
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
        elif content[:2] == b"\x1f\x9d":
            import uncompresspy

            content = uncompresspy.LZWFile(io.BytesIO(content), warn_truncation=False).read(limit + 1)
    except (OSError, EOFError, zlib.error, ValueError) as error:
        raise LanesError(f"{name} is cut off or damaged. Replace it with a complete copy.") from error
    if len(content) > limit:
        raise LanesError(f"{name} holds more than {limit / 1e6:g} MB, the limit. Give a smaller file.")
    return content
