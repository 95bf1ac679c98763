import io
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import lanes
from lanes.cli import main
from lanes.plots.catalogue import make_plot

RGB = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
GREY = RGB[..., 0]


def saved(pixels, format="PNG", **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, format, **options)
    return file.getvalue()


def put_together(data):
    """The picture, with its top row first, from the samples alone."""
    x, y = map(np.concatenate, zip(*data.splits.values(), strict=True))
    width, height = data.picture_size
    pixels = np.full((height, width, *y.shape[1:]), np.nan)
    pixels[height - 1 - x[:, 1].astype(int), x[:, 0].astype(int)] = y
    assert len(x) == width * height
    return pixels * 255


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # as a phone held upright saves it
    return saved(np.rot90(RGB), exif=exif)


FILES = {
    "colour": (saved(RGB), RGB),
    "grey": (saved(GREY), GREY),
    "grey saved as colour": (saved(np.dstack([GREY] * 3), "BMP"), GREY),
    "palette": (saved(RGB, "GIF"), RGB),
    "print colours": (saved(Image.fromarray(RGB).convert("CMYK"), "TIFF"), RGB),
    "webp": (saved(RGB, "WEBP", lossless=True), RGB),
    "turned": (turned(), RGB),
    "transparent": (saved(np.dstack([0 * RGB, 255 - GREY])), GREY),
    "twelve bits": (saved(GREY.astype(np.uint16) * 16), 255.0 * (GREY - GREY.min()) / np.ptp(GREY)),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_read_as_it_looks(kind):
    content, looks = FILES[kind]
    np.testing.assert_allclose(put_together(lanes.read_data(content)), looks, atol=1e-6)


def test_a_large_picture_is_shrunk_by_averaging_and_says_so():
    content = saved(RGB.repeat(30, 0).repeat(30, 1))
    assert lanes.read_data(content).picture_size == (128, 77)
    data = lanes.read_data(content, max_side=10)
    np.testing.assert_allclose(put_together(data), RGB)
    assert "from 300 × 180 to 10 × 6" in data.notes[0]


def test_one_colour_can_be_the_target():
    np.testing.assert_allclose(put_together(lanes.read_data(saved(RGB), "green")), RGB[..., 1])


def claiming(side):
    content = saved(GREY)
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


REFUSED = {
    "cut off": (saved(RGB)[:120], {}, "cut off, damaged"),
    "cut-off JPEG": (saved(RGB.repeat(9, 0), "JPEG")[:-300], {}, "cut off, damaged"),
    "no picture": (b"<html>Not found</html>", {}, "no picture"),
    "empty": (b"", {}, "damaged"),
    "large": (claiming(8000), {}, "50 million pixels"),
    "larger": (claiming(10_000), {}, "50 million pixels"),
    "huge": (claiming(60_000), {}, "50 million pixels"),
    "thin": (saved(RGB[:2]), {}, "10 × 2 pixels"),
    "blank": (saved(0 * RGB + np.uint8([1, 2, 3])), {}, "one colour"),
    "a table's option": (saved(RGB), {"group": "y"}, "group applies to a table"),
    "side": (saved(RGB), {"max_side": 10**6}, "max_side"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_refusal_names_its_cause(kind, tmp_path):
    content, options, message = REFUSED[kind]
    (tmp_path / "photo.png").write_bytes(content)
    with pytest.raises(lanes.LanesError, match=message):
        lanes.read_data(tmp_path / "photo.png", **options)


def test_a_table_that_begins_like_a_bitmap_stays_a_table():
    rows = "".join(f"{20 + n / 7},{n * n % 11}\n" for n in range(30))
    assert lanes.read_data(f"BMI,y\n{rows}".encode()).schema.inputs == ("BMI",)


@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["colour", "grey"])
def test_psnr_and_the_maps_agree_with_the_pixels(pixels):
    pixels = pixels[:, :6]
    data = lanes.read_data(saved(pixels))
    result = lanes.train(data, "ReLU-Sine(D)", width=8, seeds=1, lr=0.01, epochs=3)
    predicted = lanes.predict(result.model(), data.test.x).to_numpy().squeeze()
    error = np.mean((255 * predicted - 255 * data.test.y) ** 2)
    assert result.table()["psnr"].item() == pytest.approx(10 * np.log10(255**2 / error), abs=1e-3)

    maps = lanes.lane_contributions(result.model(), data, resolution=6)
    np.testing.assert_allclose(maps["contribution"].sum("lane") + maps["bias"], maps["output"], atol=1e-5)
    drawn = make_plot(maps).maps.data["image"][0].view(np.uint8).reshape(6, 6, 4)
    assert (drawn[::-1, :, :3] == np.atleast_3d(pixels)).all()  # Bokeh draws the first row at the bottom
    errors = lanes.error_map(result.model(), data, resolution=6)
    np.testing.assert_allclose(errors["target"][::-1] * 255, np.atleast_3d(pixels)[..., 0])


def test_the_command_takes_a_file_or_the_name(tmp_path, capsys):
    (tmp_path / "photo.jpg").write_bytes(saved(RGB, "JPEG"))
    for data in (str(tmp_path / "photo.jpg"), "picture"):
        assert main(["train", "--data", data, "--seeds", "1", "--epochs", "1", "--json"]) == 0
        run = json.loads(capsys.readouterr().out)["runs"][0]
        assert run["psnr"] == pytest.approx(-10 * np.log10(run["test_loss"]))
