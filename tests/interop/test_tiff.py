"""TIFFs as tifffile and Pillow write them."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from running import assert_reads_as, info, noise, refusal

SHAPE = (5, 37, 45)
GREY = {"photometric": "minisblack"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "stack.tif"


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_each_type_in_each_byte_order(dtype, byteorder, compression, path):
    volume = noise(SHAPE, dtype)
    predictor = compression is not None and dtype not in ("u8", "i8")
    tifffile.imwrite(path, volume, byteorder=byteorder, compression=compression, predictor=predictor, **GREY)
    assert_reads_as(path, volume)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "zstd"])
@pytest.mark.parametrize("layout", [{"rowsperstrip": 8}, {"tile": (16, 32)}, {"tile": (64, 64), "bigtiff": True}])
def test_each_compression_in_strips_and_tiles(compression, layout, path):
    volume = noise(SHAPE, "u2")
    tifffile.imwrite(path, volume, compression=compression, **layout, **GREY)
    assert_reads_as(path, volume)


@pytest.mark.parametrize(
    ("bits", "dtype"), [(1, "u1"), (2, "u1"), (4, "u1"), (7, "u1"), (12, "u2"), (14, "u2"), (20, "u4")]
)
def test_packed_bits(bits, dtype, path):
    volume = noise(SHAPE, dtype, bits)
    tifffile.imwrite(path, volume.astype(bool) if bits == 1 else volume, bitspersample=bits, **GREY)
    assert_reads_as(path, volume)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg_with_shared_tables(mode, path):
    pages = [Image.fromarray(plane).convert(mode) for plane in noise(SHAPE, "u1")]
    pages[0].save(path, save_all=True, append_images=pages[1:], compression="jpeg", strip_size=16 * 45)
    assert_reads_as(path, tifffile.imread(path).reshape(*SHAPE, -1)[..., 0], within=2)


def test_jpeg_tiles_in_ycbcr(path):
    grey = noise(SHAPE, "u1")
    tifffile.imwrite(path, np.stack([grey] * 3, -1), compression="jpeg", tile=(32, 32))
    assert_reads_as(path, tifffile.imread(path)[..., 1], within=2)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "predictor": True, "tile": (16, 16)}])
def test_colour_is_grey_only_where_its_channels_are_equal(planar, options, path):
    def save(colour):
        stored = np.moveaxis(colour, -1, 1) if planar else colour
        tifffile.imwrite(path, stored, photometric="rgb", planarconfig=2 if planar else 1, **options)

    colour = np.stack([noise(SHAPE, "u2")] * 3, -1)
    save(colour)
    assert_reads_as(path, colour[..., 0])
    colour[4, 36, 44, 2] ^= 1
    save(colour)
    assert "--channel" in refusal(path)
    assert_reads_as(path, colour[..., 2], "--channel", 2)


@pytest.mark.parametrize(
    ("axes", "options"),
    [("TZC", {"imagej": True}), ("TZC", {"imagej": True, "truncate": True}), ("CTZ", {}), ("ZTC", {"truncate": True})]
    + [(axes, {"ome": True}) for axes in ("TZC", "TCZ", "ZCT", "ZTC", "CZT", "CTZ")],
)
def test_a_hyperstack_gives_the_chosen_frame_and_channel(axes, options, path):
    stack = noise((3, 2, *SHAPE), "u2")
    stored = np.einsum(f"TCZYX->{axes}YX", stack)
    tifffile.imwrite(path, stored, metadata={"axes": axes + "YX"}, **options, **GREY)
    assert "3 frames" in refusal(path)
    assert "2 channels" in refusal(path, "--frame", 0)
    assert_reads_as(path, stack[2, 0], "--frame", 2, "--channel", 0)
    assert_reads_as(path, stack[1, 1], "--frame", 1, "--channel", 1)


def test_a_4d_array_with_unnamed_axes_is_not_taken_for_a_tall_stack(path):
    tifffile.imwrite(path, noise((2, *SHAPE), "u2"), **GREY)
    assert "2x5x37x45" in refusal(path)


def test_ome_images_are_series_and_pyramids_are_passed_over(path):
    first, second = noise(SHAPE, "u1"), noise((6, 32, 32), "u2")
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(first, metadata={"axes": "ZYX", "PhysicalSizeX": 1, "PhysicalSizeY": 1}, **GREY)
        file.write(second, metadata={"axes": "ZYX", **sizes}, subifds=1, **GREY)
        file.write(second[:, ::2, ::2], subfiletype=1, **GREY)
    assert "--series" in refusal(path)
    assert assert_reads_as(path, first, "--series", 0)["spacing"] is None
    np.testing.assert_allclose(assert_reads_as(path, second, "--series", 1)["spacing"], [0.00025, 0.0005, 0.002])


@pytest.mark.parametrize(("unit", "mm"), [("um", 1e-3), ("\\u00B5m", 1e-3), ("nm", 1e-6), ("cm", 10), ("pixel", None)])
def test_imagej_units(unit, mm, path):
    metadata = {"axes": "ZYX", "unit": unit, "spacing": 3}
    tifffile.imwrite(path, noise(SHAPE, "u1"), imagej=True, resolution=(2, 4), metadata=metadata)
    assert info(path)["spacing"] == (pytest.approx([0.5 * mm, 0.25 * mm, 3 * mm]) if mm else None)


def test_a_thumbnail_is_no_slice(path):
    volume = noise(SHAPE, "u1")
    with tifffile.TiffWriter(path) as file:
        for plane in volume:
            file.write(plane, metadata=None)
            file.write(plane[::4, ::4], metadata=None, subfiletype=1)
    assert_reads_as(path, volume)


def test_an_unread_compression_is_named(path):
    tifffile.imwrite(path, noise(SHAPE, "u1"), compression="lzma", **GREY)
    assert "LZMA" in refusal(path)
