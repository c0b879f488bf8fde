"""A small dataset that needs no download: it is drawn from what the dependencies ship."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from odgbench import Dataset, Domain, Format, Sample

if TYPE_CHECKING:
    from PIL.Image import Image

_CLASSES = tuple("0123456789")
_SIDE = 28
_SOURCE_DIGITS = 1100  # the rest go over photos, so that no target holds a training digit
_FONTS = (
    *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-BoldOblique", "DejaVuSansMono-Bold"),
    *("DejaVuSerif", "DejaVuSerif-Bold", "STIXGeneralBol", "STIXGeneralBolIta", "cmb10", "cmtt10"),
)
_PRINTS_PER_FONT = 6


def _framed(glyph: "Image", random: np.random.RandomState) -> NDArray[np.uint8]:
    """A white-on-black glyph with a margin, slightly turned and shifted."""
    from PIL import Image

    bilinear = Image.Resampling.BILINEAR
    canvas = Image.new("L", (_SIDE, _SIDE))
    canvas.paste(glyph, ((_SIDE - glyph.width) // 2, (_SIDE - glyph.height) // 2))
    right, down = random.uniform(-1.5, 1.5, 2)
    return np.asarray(canvas.rotate(random.uniform(-10, 10), bilinear, translate=(right, down)))


def _handwriting(
    part: slice, random: np.random.RandomState
) -> Iterator[tuple[NDArray[np.uint8], str]]:
    from PIL import Image
    from sklearn.datasets import load_digits

    digits = load_digits()
    for ink, label in zip(digits.images[part], digits.target[part], strict=True):
        glyph = Image.fromarray((ink * 255 / 16).astype(np.uint8))
        yield _framed(glyph.resize((22, 22), Image.Resampling.BICUBIC), random), str(label)


def _handwritten() -> Iterator[Sample]:
    for ink, label in _handwriting(slice(_SOURCE_DIGITS), np.random.RandomState(0)):
        yield Sample(ink, label)


def _over_photos() -> Iterator[Sample]:
    from sklearn.datasets import load_sample_images

    random = np.random.RandomState(1)
    photos = load_sample_images().images
    for ink, label in _handwriting(slice(_SOURCE_DIGITS, None), random):
        photo = photos[random.randint(len(photos))][::2, ::2]
        top, left = (random.randint(length - _SIDE) for length in photo.shape[:2])
        patch = 0.8 * photo[top : top + _SIDE, left : left + _SIDE]
        colour = random.uniform(170, 255, 3)
        yield Sample((patch + (colour - patch) * (ink[..., None] / 255)).astype(np.uint8), label)


def _printed() -> Iterator[Sample]:
    import matplotlib
    from PIL import Image, ImageDraw, ImageFont

    random = np.random.RandomState(2)
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name, label in product(_FONTS, _CLASSES):
        page = Image.new("L", (96, 96))
        font = ImageFont.truetype(folder / f"{name}.ttf", 64)
        ImageDraw.Draw(page).text((48, 48), label, fill=255, font=font, anchor="mm")
        glyph = page.crop(page.getbbox())
        for _ in range(_PRINTS_PER_FONT):
            height = random.randint(18, 24)
            width = round(height * glyph.width / glyph.height)
            scaled = glyph.resize((width, height), Image.Resampling.BILINEAR)
            yield Sample(_framed(scaled, random), label)


TOYDIGITS = Dataset(
    name="toydigits",
    title="Toy digits",
    parts=tuple(
        Domain(name, formats=(Format((), draw),), class_folders=False)
        for name, draw in (
            ("handwritten", _handwritten),
            ("photo", _over_photos),
            ("printed", _printed),
        )
    ),
    sources=("handwritten",),
    known=_CLASSES[:5],
    unknown=_CLASSES[5:],
    backbone="lenet",
    flip=False,
    toy=True,
    terms="Drawn on this machine from files that scikit-learn and matplotlib install.",
    citation="Handwriting: Alpaydin and Kaynak. Optical Recognition of Handwritten Digits. "
    "UCI Machine Learning Repository, 1998.",
)
