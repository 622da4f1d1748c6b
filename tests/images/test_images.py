"""Every kind of file that people save reads as its clean twin."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage import data, transform

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import image_size, read_image, read_map, read_mask, resize_image, to_levels, write_image

GREY = np.random.default_rng(0).permutation(np.arange(24 * 32) % 256).astype(np.uint8).reshape(24, 32)
MASK = np.zeros((24, 32), np.uint8)
MASK[:8, 8:24] = 255
PHOTO = np.dstack([GREY, GREY[::-1], MASK])
WHITE = np.full_like(MASK, 255)


def saved(tmp_path, name, content, **options):
    image = content if isinstance(content, Image.Image) else Image.fromarray(content)
    image.save(tmp_path / name, **options)
    return tmp_path / name


def shuffled_palette(grey):
    image = Image.fromarray(grey ^ 0x5A).convert("P")
    image.putpalette(np.repeat(np.arange(256, dtype=np.uint8) ^ 0x5A, 3).tobytes())
    return image


GREY_KINDS = {
    **{f"plain.{suffix}": lambda grey: grey for suffix in ("png", "PNG", "bmp", "gif", "tif", "pgm", "webp")},
    "rgb.png": lambda grey: np.dstack([grey] * 3),
    "opaque-rgba.png": lambda grey: np.dstack([grey] * 3 + [WHITE]),
    "opaque-la.png": lambda grey: np.dstack([grey, WHITE]),
    "palette.png": shuffled_palette,
    "cmyk.tif": lambda grey: Image.fromarray(grey).convert("CMYK"),
    "16-bit.png": lambda grey: grey * np.uint16(257),
    "16-bit.pgm": lambda grey: grey.astype(np.int32) * 257,
    "16-bit-big-endian.tif": lambda grey: (grey * np.uint16(257)).astype(">u2"),
    "16-bit-shifted.png": lambda grey: grey * np.uint16(256),
    "16-bit-unscaled.png": lambda grey: grey.astype(np.uint16),
    "32-bit.tif": lambda grey: grey.astype(np.int32),
    "float-to-1.tif": lambda grey: (grey / 255).astype(np.float32),
    "float-to-255.tif": lambda grey: grey.astype(np.float32),
    "float-overshoot.tif": lambda grey: np.where(grey == 255, 1.02, grey / 255).astype(np.float32),
}


@pytest.mark.parametrize("name", GREY_KINDS)
@pytest.mark.parametrize("grey", [GREY, MASK], ids=["soft", "binary"])
def test_grey_files_read_as_their_twin(tmp_path, name, grey):
    path = saved(tmp_path, name, GREY_KINDS[name](grey), lossless=True)
    for read, twin in ((read_map, grey), (read_mask, grey), (read_image, np.dstack([grey] * 3))):
        assert read(path).dtype == np.uint8
        np.testing.assert_array_equal(read(path), twin)
    assert image_size(path) == grey.shape


@pytest.mark.parametrize("scale", [257, 256])
def test_16_bit_colour(tmp_path, scale):
    cv2.imwrite(str(tmp_path / "a.png"), PHOTO[..., ::-1] * np.uint16(scale))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), PHOTO)


def painted(colour):
    return (MASK[..., None] // 255 * np.array(colour)).astype(np.uint8)


def voc():
    image = Image.fromarray(MASK // 255).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


MASK_KINDS = {
    "1-bit.png": MASK > 0,
    "1-bit.tif": MASK > 0,
    "1-bit.bmp": MASK > 0,
    "zero-one.png": MASK // 255,
    "zero-one-rgb.png": painted((1, 1, 1)),
    "zero-one-16-bit.png": (MASK // 255).astype(np.uint16),
    "red.png": painted((255, 0, 0)),
    "blue.png": painted((0, 0, 255)),
    "voc.png": voc(),
    "white-on-transparent.png": np.dstack([WHITE] * 3 + [MASK]),
    "black-on-transparent.png": np.dstack([0 * WHITE] * 3 + [MASK]),
    "cut-out.png": np.dstack([PHOTO, MASK]),
    "dark-cut-out.png": np.dstack([PHOTO // 64, MASK]),
    "grey-cut-out.png": np.dstack([GREY, MASK]),
    "transparent-margin.png": np.dstack([MASK] * 3 + [np.pad(WHITE[:, 2:], ((0, 0), (2, 0)))]),
    "half-opaque-layer.png": np.dstack([MASK, WHITE // 2]),
    "red-on-white.png": 255 - painted((0, 255, 255)),
    "red-on-white.jpg": 255 - painted((0, 255, 255)),
    "pink-on-white.png": 255 - painted((0, 63, 52)),
    "navy-on-white.gif": 255 - painted((255, 255, 127)),
    "white-on-navy.png": painted((255, 255, 155)) + np.uint8((0, 0, 100)),
    "viridis.png": np.where(MASK[..., None], (253, 231, 37), (68, 1, 84)).astype(np.uint8),
    "two-voc-classes.png": np.where(np.arange(32)[:, None] < 16, painted((64, 0, 0)), painted((192, 128, 0))),
    "grey.jpg": MASK,
    "colour.jpg": painted((255, 255, 255)),
}


@pytest.mark.parametrize("name", MASK_KINDS)
def test_masks_have_their_twins_foreground(tmp_path, name):
    np.testing.assert_array_equal(read_mask(saved(tmp_path, name, MASK_KINDS[name])) > 128, MASK > 128)


def test_an_empty_mask_is_empty_and_a_dim_one_is_refused(tmp_path):
    assert not read_mask(saved(tmp_path, "empty.png", 0 * MASK)).any()
    with pytest.raises(MMWXSODError, match=r"dim\.png.*largest value is 85"):
        read_mask(saved(tmp_path, "dim.png", GREY // 3))


def test_transparency_is_white_in_a_photo_and_is_a_cut_outs_map(tmp_path):
    path = saved(tmp_path, "cut-out.png", np.dstack([GREY] * 3 + [MASK]))
    np.testing.assert_array_equal(read_image(path)[..., 1], np.where(MASK, GREY, 255))
    np.testing.assert_array_equal(read_map(path), MASK)
    np.testing.assert_array_equal(read_map(saved(tmp_path, "matte.png", np.dstack([WHITE, GREY]))), GREY)


def test_the_content_decides_the_format_and_an_animation_is_its_first_frame(tmp_path):
    path = saved(tmp_path, "a.jpg", GREY, format="GIF", save_all=True, append_images=[Image.fromarray(MASK)])
    np.testing.assert_array_equal(read_map(path), GREY)


# How each EXIF orientation stores an upright picture.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.T,
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].T,
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "lzw.tif", "rgb.tif", "webp", "avif"])
def test_exif_orientation(tmp_path, kind, orientation):
    upright = np.zeros_like(MASK)
    upright[:8, :16] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = Image.fromarray(STORED[orientation](upright).copy()).convert("RGB" if "rgb" in kind else "L")
    options = dict(compression="tiff_lzw") if "lzw" in kind else dict(lossless=True)
    path = saved(tmp_path, f"a.{kind}", stored, exif=exif, **options)
    assert image_size(path) == upright.shape
    with path.open("rb") as file, Image.open(file) as image:
        opened = read_map(image)
    for array in (read_map(path), read_mask(path), read_image(path)[..., 0], opened):
        np.testing.assert_array_equal(array > 128, upright > 128)


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def test_exif_after_a_pngs_pixels(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = saved(tmp_path, "a.png", np.rot90(GREY).copy())
    content = path.read_bytes()
    path.write_bytes(content[:-12] + chunk(b"eXIf", exif.tobytes()[6:]) + content[-12:])
    assert image_size(path) == read_map(path).shape


@pytest.mark.parametrize("read", [read_image, read_map, read_mask])
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp", "gif", "ppm", "avif", "jp2", "qoi", "tga"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_truncated_file_is_named(tmp_path, read, suffix, kept):
    path = saved(tmp_path, f"cut.{suffix}", np.tile(PHOTO, (2, 2, 1)))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(MMWXSODError, match=rf"cut\.{suffix}"):
        read(path)


def test_missing_files_folders_and_nan_are_named(tmp_path):
    for path in (tmp_path / "none.png", tmp_path, saved(tmp_path, "nan.tif", np.full((4, 4), np.nan, np.float32))):
        with pytest.raises(MMWXSODError, match=path.name):
            read_map(path)


def header_only(tmp_path, side):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"") + chunk(b"IEND", b""))
    return tmp_path / "huge.png"


@pytest.mark.parametrize("side", [13_000, 100_000])
@pytest.mark.parametrize("read", [read_image, read_mask, image_size])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_oversized_file_is_refused_from_its_header(tmp_path, side, read):
    with pytest.raises(MMWXSODError, match=r"huge\.png is larger than the limit of 160 megapixels"):
        read(header_only(tmp_path, side))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_large_file_within_the_limit_opens(tmp_path):
    assert image_size(header_only(tmp_path, 12_000)) == (12_000, 12_000)


@pytest.mark.parametrize("size", [(384, 384), (200, 300), (600, 700), (100, 600), (48, 64), (512, 512), (20, 500)])
def test_resize_matches_scikit_image(size):
    photo = data.astronaut()
    error = np.abs(resize_image(photo, size) - transform.resize(photo, size, preserve_range=True))
    boxed = min(size) * 4 < len(photo)  # Past a factor of four, a box filter stands in for part of the Gaussian.
    assert error.mean() < (1 if boxed else 0.4)
    assert error[2:-2, 2:-2].max() < (10 if boxed else 3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 1), (3, 5000)])
def test_resize_keeps_thin_images_constant(shape):
    for start, size in ((shape, (16, 24)), ((16, 24), shape)):
        np.testing.assert_array_equal(resize_image(np.full(start, 77, np.uint8), size), np.full(size, 77))


@pytest.mark.parametrize("array", [GREY, PHOTO, np.dstack([PHOTO, GREY])], ids=["grey", "rgb", "rgba"])
def test_written_files_keep_their_channels(tmp_path, array):
    write_image(tmp_path / "new" / "é.png", array)
    with Image.open(tmp_path / "new" / "é.png") as image:
        np.testing.assert_array_equal(np.asarray(image), array)


@pytest.mark.parametrize(("name", "shape"), [("a.xyz", (4, 4)), ("a", (4, 4)), ("a.jpg", (1, 70_000))])
def test_an_impossible_format_is_a_clear_error(tmp_path, name, shape):
    with pytest.raises(MMWXSODError, match="cannot be saved"):
        write_image(tmp_path / name, np.zeros(shape, np.uint8))
    assert not list(tmp_path.iterdir())


def test_levels_round_to_the_nearest():
    probabilities = np.array([[0, 0.4 / 255, 0.6 / 255, 1, 1.2]], np.float32)
    assert to_levels(probabilities).tolist() == [[0, 0, 1, 255, 255]]
