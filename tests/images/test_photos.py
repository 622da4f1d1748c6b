"""Photos read as a colour-managed viewer shows them. The expected colours come from the standards' own matrices."""

import os
import struct
import subprocess
import sys
from itertools import product

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageFile
from skimage import color, data

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import SUFFIXES, UNREADABLE_SUFFIXES, image_size, read_alpha, read_image, read_map
from mmwxsod.images.formats import PILLOW_FORMATS

PHOTO = data.astronaut()[:480:15, :480:10]  # 32x48
ALPHA = np.tile(np.uint8([0, 51, 255, 255]), (32, 12))
D65 = [0.3127, 0.329, 1]
TO_SRGB = {  # of linear light
    "p3": [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
    "adobe": [[1.3984, -0.3984, 0], [0, 1, 0], [0, -0.0429, 1.0429]],
    "2020": [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
}


def linear(levels):
    x = np.asarray(levels) / 255
    return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)


def levels(light):
    x = np.clip(light, 0, 1)
    return 255 * np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)


def rgb_profile(primaries, **curve):
    return imagecodecs.cms_profile("rgb", whitepoint=D65, primaries=primaries, **curve)


P3 = rgb_profile([0.68, 0.32, 0.265, 0.69, 0.15, 0.06], transferfunction=linear(range(256)).astype("f4"))
ADOBE = rgb_profile([0.64, 0.33, 0.21, 0.71, 0.15, 0.06], gamma=563 / 256)


def saved(path, array, **options):
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(path, **options)
    return path


def heic(path, array, **options):
    pillow_heif.from_pillow(Image.fromarray(array)).save(path, quality=-1, chroma=444, matrix_coefficients=0, **options)
    return path


def on_white(photo):
    return 255 + (photo - 255.0) * ALPHA[..., None] / 255


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "heic", "16.tif"])
@pytest.mark.parametrize(
    ("profile", "name", "light"),
    [(P3, "p3", linear(PHOTO)), (ADOBE, "adobe", (PHOTO / 255) ** 2.2)],
    ids=["p3", "adobe"],
)
def test_rgb_profiles(tmp_path, suffix, profile, name, light):
    path = tmp_path / f"a.{suffix}"
    if suffix == "16.tif":
        tifffile.imwrite(path, PHOTO * np.uint16(257), iccprofile=profile)
    else:
        heic(path, PHOTO, icc_profile=profile) if suffix == "heic" else saved(
            path, PHOTO, icc_profile=profile, lossless=1
        )
    np.testing.assert_allclose(read_image(path), levels(light @ np.transpose(TO_SRGB[name])), atol=2)


def test_a_profile_applies_before_the_white_background_and_never_to_a_map(tmp_path):
    path = saved(tmp_path / "a.png", np.dstack([PHOTO, ALPHA]), icc_profile=P3)
    expected = on_white(levels(linear(PHOTO) @ np.transpose(TO_SRGB["p3"])))
    np.testing.assert_allclose(read_image(path), expected, atol=2)
    grey = saved(tmp_path / "grey.png", PHOTO[..., 0], icc_profile=imagecodecs.cms_profile("gray", gamma=1.8))
    np.testing.assert_allclose(read_image(grey)[..., 1], levels((PHOTO[..., 0] / 255) ** 1.8), atol=2)
    np.testing.assert_array_equal(read_map(grey), PHOTO[..., 0])


def test_a_cmyk_profile(tmp_path):
    """Of a press whose cyan, magenta and yellow all print grey."""
    table = bytes(v for *cmy, k in product((0, 1), repeat=4) for v in (0 if k else 128 if any(cmy) else 255, 128, 128))
    ramp, unit = bytes(range(256)), (np.eye(3) * 65536).astype(">i4").tobytes()
    lut = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + unit + 4 * ramp + table + 3 * ramp
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(lut), 0x02100000, b"prtrCMYKLab ", b"acsp")
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(lut)) + lut
    path = saved(tmp_path / "a.jpg", Image.new("CMYK", (8, 8), (255, 0, 0, 0)), icc_profile=profile, quality=100)
    np.testing.assert_allclose(read_image(path)[0, 0], 255 * color.lab2rgb([50.2, 0, 0]), atol=3)


@pytest.mark.parametrize(
    "profile", [imagecodecs.cms_profile("srgb"), P3[:200], imagecodecs.cms_profile("gray")], ids=len
)
def test_srgb_and_unusable_profiles_change_nothing(tmp_path, profile):
    np.testing.assert_array_equal(read_image(saved(tmp_path / "a.png", PHOTO, icc_profile=profile)), PHOTO)


@pytest.mark.parametrize("suffix", ["heic", "avif"])
@pytest.mark.parametrize(("primaries", "matrix"), [(1, np.eye(3)), (12, TO_SRGB["p3"]), (9, TO_SRGB["2020"])])
def test_colours_named_by_number(tmp_path, suffix, primaries, matrix):
    path = tmp_path / f"a.{suffix}"
    if suffix == "heic":
        heic(path, PHOTO, color_primaries=primaries, transfer_characteristics=13)
    else:
        path.write_bytes(imagecodecs.avif_encode(PHOTO.copy(), primaries=primaries, transfer=13))
    np.testing.assert_allclose(read_image(path), levels(linear(PHOTO) @ np.transpose(matrix)), atol=2.5)


@pytest.mark.parametrize(("transfer", "grey", "white"), [(16, 0.38, 0.58), (18, 0.38, 0.75)], ids=["pq", "hlg"])
def test_hdr_keeps_its_mid_tones(tmp_path, transfer, grey, white):
    """BT.2408's signals for a grey card of 26 nits, and for a white of 203."""
    signals = np.repeat(np.rint(255 * np.array([0, grey, white, 1])).astype(np.uint8), 16 * 16 * 3).reshape(64, 16, 3)
    path = heic(tmp_path / "a.hif", signals, color_primaries=9, transfer_characteristics=transfer)
    black, card, paper, sun = read_image(path)[::16, 0, 1]
    assert black == 0 and card == pytest.approx(levels(26 / 203), abs=3) and 235 < paper < sun == 255


def test_a_turned_heic_is_turned_once(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = heic(tmp_path / "a.HEIC", np.rot90(PHOTO).copy(), exif=exif.tobytes())
    assert image_size(path) == PHOTO.shape[:2]
    np.testing.assert_allclose(read_image(path), PHOTO, atol=1)


def exif_of(*entries):
    tags = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + tags + bytes(4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("exif", "turns"),
    [
        (exif_of((0x112, 3, 1, b"\6"), (0x11A, 2, 3, b"72")), -1),  # A resolution as text
        (exif_of((0x112, 4, 1, b"\6"), (0x8769, 2, 3, b"no")), -1),
        (exif_of((0x112, 2, 2, b"x")), 0),
        (exif_of((0x112, 3, 1, b"\x63")), 0),
        (b"Exif\0\0not tags at all", 0),
    ],
    ids=range(5),
)
def test_mistyped_exif(tmp_path, suffix, exif, turns):
    twin = np.rot90(read_image(saved(tmp_path / f"twin.{suffix}", PHOTO)), turns)
    path = saved(tmp_path / f"a.{suffix}", PHOTO, exif=exif)
    np.testing.assert_array_equal(read_image(path), twin)
    assert image_size(path) == twin.shape[:2]


DEPTHS = {"u1": 255, "u2": 65535, ">u2": 65535, "u4": 2**32 - 1, "f2": 1, "f4": 1, "f8": 255}


@pytest.mark.parametrize("dtype", DEPTHS)
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("options", [{}, dict(compression="lzw", tile=(16, 16))], ids=["raw", "lzw-tiles"])
@pytest.mark.parametrize("alpha", [None, "unassalpha", "assocalpha"])
def test_deep_and_planar_tiffs(tmp_path, dtype, planar, options, alpha):
    values = np.dstack([PHOTO * (ALPHA[..., None] / 255 if alpha == "assocalpha" else 1), *[ALPHA] * bool(alpha)])
    stored = np.rot90(values / 255 * DEPTHS[dtype] + 0.5 * ("u" in dtype)).astype(dtype)
    options = dict(options, extrasamples=alpha and [alpha], extratags=[(0x112, "H", 1, 6)], photometric="rgb")
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.moveaxis(stored, 2, 0) if planar else stored, planarconfig=1 + planar, **options)
    np.testing.assert_allclose(read_image(path), on_white(PHOTO) if alpha else PHOTO, atol=1.5 * bool(alpha))
    np.testing.assert_array_equal(read_alpha(path), ALPHA if alpha else None)
    assert image_size(path) == PHOTO.shape[:2]


def test_tiffs_of_linear_light_of_12_bits_and_of_ink(tmp_path):
    light, path = linear(PHOTO).astype("f4"), tmp_path / "a.tif"
    light[0, 0] = 40  # The sun
    tifffile.imwrite(
        path, light, photometric="rgb", iccprofile=rgb_profile([0.64, 0.33, 0.3, 0.6, 0.15, 0.06], gamma=1)
    )
    np.testing.assert_allclose(read_image(path), levels(light), atol=1)
    tifffile.imwrite(path, np.rint(PHOTO[..., 0] / 255 * 4095).astype("u2"), bitspersample=12)
    np.testing.assert_array_equal(read_map(path), PHOTO[..., 0])
    tifffile.imwrite(path, ~PHOTO[..., 0] * np.uint16(257), photometric="miniswhite")
    np.testing.assert_array_equal(read_map(path), PHOTO[..., 0])
    tifffile.imwrite(path, np.dstack([~PHOTO, 0 * ALPHA]) * np.uint16(257), photometric="separated")
    np.testing.assert_array_equal(read_image(path), PHOTO)


def test_every_form_of_transparency(tmp_path):
    palette = Image.fromarray(ALPHA).convert("P")
    for path, expected in [
        *((saved(tmp_path / f"a.{kind}", np.dstack([PHOTO, ALPHA])), ALPHA) for kind in ("png", "webp", "tif")),
        (heic(tmp_path / "a.heic", np.dstack([PHOTO, ALPHA])), ALPHA),
        (saved(tmp_path / "la.png", np.dstack([PHOTO[..., 0], ALPHA])), ALPHA),
        (saved(tmp_path / "p.png", palette, transparency=bytes(range(256))), ALPHA),
        (saved(tmp_path / "p.gif", palette, transparency=0), (ALPHA > 0) * 255),
        (saved(tmp_path / "key.png", np.dstack([ALPHA] * 3), transparency=(51, 51, 51)), (ALPHA != 51) * 255),
        (saved(tmp_path / "16.png", ALPHA * np.uint16(257), transparency=51 * 257), (ALPHA != 51) * 255),
    ]:
        np.testing.assert_array_equal(read_alpha(path), expected)
        assert (read_image(path)[expected == 0] == 255).all()
    assert read_alpha(saved(tmp_path / "opaque.png", np.dstack([PHOTO, ALPHA | 255]))) is None


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_a_photo_without_alpha_is_not_decoded_for_it(tmp_path, suffix, monkeypatch):
    path = saved(tmp_path / f"a.{suffix}", PHOTO)
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    monkeypatch.delattr(Image.Image, "load")
    assert read_alpha(path) is None


def test_the_suffixes_are_pillows_for_still_pictures():
    known = Image.registered_extensions()
    left_out = {"BUFR", "EPS", "FLI", "GRIB", "HDF5", "IPTC", "MPEG", "PALM", "PDF", "WMF"}
    assert {suffix for suffix, kind in known.items() if kind not in left_out} <= SUFFIXES
    assert set(PILLOW_FORMATS) <= set(Image.OPEN) - left_out and not SUFFIXES & UNREADABLE_SUFFIXES


def test_postscript_and_a_raw_files_thumbnail_are_refused(tmp_path):
    with pytest.raises(MMWXSODError, match=r"a\.jpg: it is empty, damaged or not an image"):
        image_size(saved(tmp_path / "a.jpg", PHOTO, format="EPS"))
    with pytest.raises(MMWXSODError, match=r"a\.DNG: there is no decoder for \.dng"):
        read_image(saved(tmp_path / "a.DNG", PHOTO, format="TIFF"))


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_read_or_named(tmp_path):
    tifffile.imwrite(tmp_path / "deep.tif", PHOTO * np.uint16(257), compression="lzw")
    others = (saved(tmp_path / f"a.{kind}", PHOTO, icc_profile=P3) for kind in ("jpg", "png", "tif", "avif", "qoi"))
    random, named = np.random.default_rng(0), 0
    for path in (tmp_path / "deep.tif", heic(tmp_path / "a.heic", PHOTO), *others):
        content = np.fromfile(path, np.uint8)
        for _ in range(20):
            damaged = content[: random.choice([len(content), len(content) // 2])].copy()
            damaged[random.integers(12, 300, 3)] = random.integers(256, size=3)
            damaged.tofile(path)
            try:
                assert read_image(path).shape[2] == 3
            except MMWXSODError as error:
                assert path.name in str(error)
                named += 1
    assert named > 50


def test_a_jpeg_loads_no_other_decoder_and_a_heic_leaves_pillow_alone(tmp_path):
    code = (
        "import sys; from mmwxsod.images import read_image; from PIL import Image; read_image(sys.argv[1]);"
        "assert not {'pillow_heif', 'tifffile', 'imagecodecs', 'PIL.EpsImagePlugin'} & set(sys.modules);"
        "read_image(sys.argv[2]); assert 'HEIF' not in Image.OPEN"
    )
    paths = saved(tmp_path / "a.jpg", PHOTO), heic(tmp_path / "a.heic", PHOTO)
    assert subprocess.run([sys.executable, "-c", code, *map(os.fspath, paths)]).returncode == 0
