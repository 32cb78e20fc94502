"""Folders of pictures as Pillow writes them."""

import numpy as np
import pytest
from PIL import Image
from running import assert_reads_as, noise, refusal

SHAPE = (11, 37, 45)


def save(folder, pictures, ending, **options):
    paths = [folder / f"s{z}.{ending}" for z in range(len(pictures))]
    for picture, path in zip(pictures, paths, strict=True):
        picture.save(path, **options)
    return np.stack([np.asarray(Image.open(path).convert("L")) for path in paths])


@pytest.mark.parametrize(
    ("ending", "mode"),
    [("png", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [("bmp", mode) for mode in ("1", "L", "P", "RGB")]
    + [("tif", mode) for mode in ("L", "LA", "RGB", "RGBA")],
)
def test_grey_in_any_colour_mode_is_grey(ending, mode, tmp_path):
    expected = save(tmp_path, [Image.fromarray(plane).convert(mode) for plane in noise(SHAPE, "u1")], ending)
    assert_reads_as(tmp_path, expected)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_slices(mode, progressive, tmp_path):
    pictures = [Image.fromarray(plane).convert(mode) for plane in noise(SHAPE, "u1")]
    assert_reads_as(tmp_path, save(tmp_path, pictures, "jpg", progressive=progressive), within=1)


@pytest.mark.parametrize("ending", ["png", "bmp", "tif"])
def test_colour_needs_a_channel(ending, tmp_path):
    volume = noise((*SHAPE, 3), "u1")
    save(tmp_path, [Image.fromarray(plane) for plane in volume], ending)
    assert "--channel" in refusal(tmp_path)
    assert_reads_as(tmp_path, volume[..., 2], "--channel", 2)
