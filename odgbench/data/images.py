"""Turning an image, however it is stored, into the pixels that a network sees."""

import hashlib
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 300_000_000
DIGEST_BYTES = 16
_TOO_LARGE = f"it has more than the limit of {MAX_PIXELS // 10**6} megapixels"
_STRIP_ROWS = 256

# Pillow's own limit would refuse the photos of a 200-megapixel phone.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
Image.init()
# Not all that Pillow knows: it reads EPS, for one, by running it.
_FORMATS: list[str] = [
    name
    for name in ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF", "JPEG2000")
    if name in Image.OPEN
]

_room = threading.Condition()
_pixels_in_memory = 0


class UnreadableImage(Exception):
    """The message gives the cause."""


def decode(stored: Path | bytes | NDArray[np.uint8], size: int) -> tuple[bytes, NDArray[np.uint8]]:
    """A digest of the full-size RGB pixels, and those pixels resized."""
    try:
        with _open(stored) as opened, _room_for(opened.width * opened.height):
            image = _upright_rgb(opened)
            return _digest(image), np.array(image.resize((size, size), Image.Resampling.BILINEAR))
    except Image.DecompressionBombError as error:
        raise UnreadableImage(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        if isinstance(stored, Path) and not stored.stat().st_size:
            raise UnreadableImage("it is empty") from error
        raise UnreadableImage("it is damaged, or not in a format that odgbench reads") from error
    except (UnreadableImage, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        cause = getattr(error, "strerror", None) or f"it is damaged ({error})"
        raise UnreadableImage(cause) from error


def _open(stored: Path | bytes | NDArray[np.uint8]) -> Image.Image:
    if isinstance(stored, np.ndarray):
        return Image.fromarray(stored)
    return Image.open(io.BytesIO(stored) if isinstance(stored, bytes) else stored, formats=_FORMATS)


@contextmanager
def _room_for(pixels: int) -> Iterator[None]:
    """Hold all threads together to one image's limit, so that memory does not grow with cores."""
    global _pixels_in_memory
    if pixels > MAX_PIXELS:
        raise UnreadableImage(_TOO_LARGE)
    with _room:
        _room.wait_for(lambda: _pixels_in_memory + pixels <= MAX_PIXELS)
        _pixels_in_memory += pixels
    try:
        yield
    finally:
        with _room:
            _pixels_in_memory -= pixels
            _room.notify_all()


def _upright_rgb(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if image.has_transparency_data:
        cutout = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(cutout, mask=cutout)
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip deep greys to white."""
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise UnreadableImage(f"its values lie outside 0 to {white}, so their scale is unknown")
    scaled = np.rint(values * 255) if image.mode == "F" else values >> 8
    grey = Image.fromarray(scaled.astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _digest(image: Image.Image) -> bytes:
    digest = hashlib.sha256(f"{image.width}x{image.height}".encode())
    # In strips, which spares a second copy of a large photo.
    for top in range(0, image.height, _STRIP_ROWS):
        bottom = min(top + _STRIP_ROWS, image.height)
        digest.update(image.crop((0, top, image.width, bottom)).tobytes())
    return digest.digest()[:DIGEST_BYTES]
