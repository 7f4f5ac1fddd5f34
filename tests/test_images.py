import numpy as np
import pytest
from PIL import Image

from edge_sdk import EdgeError
from edge_sdk.media.images import as_bgr, find_images

RGB = np.zeros((40, 100, 3), np.uint8) + np.uint8([200, 90, 30])
RGB[:16, :48] = 10, 220, 120
GRAY = RGB[..., 1]


def rotated_with_exif(file):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(file, exif=exif, quality=100, subsampling=0)


@pytest.mark.parametrize(
    ("name", "write", "expected"),
    [
        ("phone.JPG", rotated_with_exif, RGB),
        ("phone.png", rotated_with_exif, RGB),
        ("phone.webp", rotated_with_exif, RGB),
        ("照片 é.png", lambda file: Image.fromarray(RGB).save(file), RGB),
        ("alpha.png", lambda file: Image.fromarray(RGB).convert("RGBA").save(file), RGB),
        ("palette.png", lambda file: Image.fromarray(RGB).quantize(4).save(file), RGB),
        ("print.jpg", lambda file: Image.fromarray(RGB).convert("CMYK").save(file, quality=100), RGB),
        ("scan.tif", lambda file: Image.fromarray(RGB).convert("CMYK").save(file), RGB),
        ("gray.png", lambda file: Image.fromarray(GRAY).save(file), np.dstack([GRAY] * 3)),
        ("deep.png", lambda file: Image.fromarray(GRAY.astype(np.uint16) * 257).save(file), np.dstack([GRAY] * 3)),
    ],
)
def test_a_file_gives_the_same_upright_pixels_as_a_path_and_through_pil(name, write, expected, tmp_path):
    write(tmp_path / name)
    with Image.open(tmp_path / name) as opened:
        for image in (tmp_path / name, str(tmp_path / name), opened):
            assert np.abs(as_bgr(image).astype(int) - expected[..., ::-1]).mean() < 2  # JPEG and WebP round


def test_gray_and_alpha_arrays_become_bgr():
    assert np.array_equal(as_bgr(np.dstack([RGB, GRAY])), RGB)
    assert np.array_equal(as_bgr(GRAY), as_bgr(GRAY[..., None]))
    assert as_bgr(GRAY).shape == RGB.shape


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (RGB / 255, "float64"),
        (RGB.transpose(2, 0, 1), "channels last"),
        (RGB[None], "one image"),
        (RGB[:0], "shape"),
        (None, "NoneType is not an image"),
        ("missing.jpg", "No such file"),
        (__file__, "not an image"),
    ],
)
def test_anything_else_gets_a_message(image, message):
    with pytest.raises(EdgeError, match=message):
        as_bgr(image)


def test_an_image_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    (tmp_path / "huge.ppm").write_bytes(b"P6 40000 40000 255 ")
    with pytest.raises(EdgeError, match="larger than the limit"):
        as_bgr(tmp_path / "huge.ppm")


def test_an_avif_file_is_upright_or_refused(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "plain.avif", quality=100, subsampling="4:4:4")
    assert np.abs(as_bgr(tmp_path / "plain.avif").astype(int) - RGB[..., ::-1]).mean() < 2
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "turned.avif", exif=exif)
    with pytest.raises(EdgeError, match="rotation"):
        as_bgr(tmp_path / "turned.avif")


def test_linked_folders_are_searched_once_and_loops_end(tmp_path):
    for name in ("set/own/a.jpg", "disk/b.HEIC", "outside.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for link, target in {"set/big": "disk", "set/twin": "disk", "set/alias": "set/own", "disk/up": "."}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert find_images(tmp_path / "set") == [tmp_path / "set/big/b.HEIC", tmp_path / "set/own/a.jpg"]
