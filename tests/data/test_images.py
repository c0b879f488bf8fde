import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from odgbench.data.images import MAX_PIXELS, UnreadableImage, decode
from support.published_formats import encoded, noise
from support.tasks import load_own, pixels

COLOUR = noise("colour", (12, 20, 3))
GREY = COLOUR[..., 0]


def saved(tmp_path, name, image, **options):
    image.save(tmp_path / name, **options)
    return tmp_path / name


def assert_same(stored, expected):
    (digest, resized), (expected_digest, expected_resized) = decode(stored, 8), decode(expected, 8)
    assert digest == expected_digest
    np.testing.assert_array_equal(resized, expected_resized)


@pytest.mark.parametrize("name", ["x.png", "x.webp", "x.bmp", "x.tiff", "x.ppm"])
def test_the_file_format_changes_nothing(tmp_path, name):
    assert_same(saved(tmp_path, name, Image.fromarray(COLOUR), lossless=True), COLOUR)


def test_grey_palette_and_cmyk_become_rgb(tmp_path):
    assert_same(saved(tmp_path, "grey.png", Image.fromarray(GREY)), np.dstack([GREY] * 3))
    palette = Image.fromarray(COLOUR).quantize(16)
    assert_same(saved(tmp_path, "palette.png", palette), np.asarray(palette.convert("RGB")))
    assert_same(saved(tmp_path, "cmyk.tiff", Image.fromarray(COLOUR).convert("CMYK")), COLOUR)
    red = saved(tmp_path, "cmyk.jpg", Image.new("CMYK", (8, 8), (0, 255, 255, 0)))
    np.testing.assert_allclose(decode(red, 4)[1][0, 0], (255, 0, 0), atol=2)


@pytest.mark.parametrize(
    ("name", "deep"),
    [
        ("x.png", GREY.astype(np.uint16) * 257),
        ("x.tiff", (GREY.astype(np.uint16) * 257).astype(">u2")),
        ("x.tiff", GREY.astype(np.int32) * 257),
        ("x.tiff", GREY.astype(np.float32) / 255),
    ],
)
def test_deep_greys_are_scaled_not_clipped(tmp_path, name, deep):
    assert_same(saved(tmp_path, name, Image.fromarray(deep)), GREY)


def test_values_of_unknown_scale_are_refused(tmp_path):
    path = saved(tmp_path, "x.tiff", Image.fromarray(GREY.astype(np.float32)))
    with pytest.raises(UnreadableImage, match="outside 0 to 1"):
        decode(path, 8)


def test_transparency_lies_over_white(tmp_path):
    hidden = GREY[0, 0] == GREY
    alpha = np.where(hidden, 0, 255).astype(np.uint8)
    cutout = Image.fromarray(np.dstack([COLOUR, alpha]))
    assert_same(saved(tmp_path, "rgba.png", cutout), COLOUR | ~alpha[..., None])
    key = int(GREY[0, 0])
    for image, keyed in [
        (Image.fromarray(GREY).convert("P"), key),
        (Image.fromarray(GREY.astype(np.uint16) * 257), key * 257),
    ]:
        assert_same(saved(tmp_path, "keyed.png", image, transparency=keyed), GREY | ~alpha)
    half = saved(tmp_path, "half.png", Image.new("LA", (4, 4), (0, 128)))
    assert decode(half, 2)[1].tolist() == [[[127] * 3] * 2] * 2


@pytest.mark.parametrize("name", ["x.png", "x.tiff", "x.webp"])
def test_exif_rotation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = Image.fromarray(np.rot90(COLOUR))
    assert_same(saved(tmp_path, name, sideways, exif=exif, lossless=True), COLOUR)


def test_shrinking_is_antialiased():
    stripes = np.tile(np.array([0, 0, 0, 255], np.uint8), (64, 16))
    np.testing.assert_allclose(decode(stripes, 8)[1][:, 1:-1], 64, atol=1)


@pytest.mark.parametrize("side", [18_000, 60_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_oversized_image_is_refused_from_its_header(side):
    png = encoded(GREY)
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(UnreadableImage, match="limit of 300 megapixels"):
        decode(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:], 8)


def test_the_limit_lies_above_the_largest_phone_cameras():
    assert Image.MAX_IMAGE_PIXELS == MAX_PIXELS > 16_320 * 12_240


def test_postscript_is_never_handed_to_an_interpreter(tmp_path):
    path = saved(tmp_path, "x.jpg", Image.fromarray(COLOUR), format="EPS")
    with pytest.raises(UnreadableImage, match="not in a format"):
        decode(path, 8)


def test_decoding_a_file_gives_what_the_cache_holds(tree):
    cached = {image.tobytes() for image in pixels(load_own(tree, size=20).source)}
    assert decode(tree / "a/cat/000.png", 20)[1].tobytes() in cached


@given(arrays(np.uint8, (300, 2, 3)), st.integers(0, 1799))
def test_the_digest_sees_every_value_and_the_shape(image, place):
    changed = image.copy()
    changed.flat[place] ^= 1
    assert len({decode(each, 2)[0] for each in (image, changed, image.reshape(2, 300, 3))}) == 3
