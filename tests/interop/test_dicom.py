"""DICOM as pydicom writes it, compressed by libjpeg-turbo, CharLS and OpenJPEG."""

import re
import shutil
import subprocess

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from running import OBLIQUE, assert_reads_as, noise, refusal
from scan_files import DICOM_ENCODERS, dicom_slice, set_compressed

SHAPE = (4, 37, 46)


def save(folder, volume, change=lambda data, plane: None):
    """File names run against the slices' order."""
    for z, plane in enumerate(volume):
        data = dicom_slice(plane, OBLIQUE, z)
        change(data, plane)
        data.save_as(folder / f"IM{9 - z}", enforce_file_format=True)


def smooth(bits):
    """Small errors and runs, which noise alone would not give a predictive coder."""
    z, y, x = np.indices(SHAPE)
    values = (2**bits - 1) * np.clip(np.sin(x / 9 + z) * np.cos(y / 7), 0, 0.9) + (noise(SHAPE, "u1") > 240)
    return values.astype("u1" if bits <= 8 else "u2")


def item(**attributes):
    data = pydicom.Dataset()
    data.update(attributes)
    return [data]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless],
)
def test_plain_syntaxes(dtype, syntax, tmp_path):
    def change(data, plane):
        data.RescaleSlope, data.RescaleIntercept = 0.5, -1024
        # An icon has a size and pixels of its own.
        data.IconImageSequence = item(Rows=2, Columns=2, BitsAllocated=8, PixelData=b"icon")
        data["IconImageSequence"].is_undefined_length = True
        data.IconImageSequence[0].is_undefined_length_sequence_item = True
        if syntax.is_compressed:
            data.compress(syntax, encoding_plugin="pydicom")
        data.file_meta.TransferSyntaxUID = syntax

    volume = noise(SHAPE, dtype)
    save(tmp_path, volume, change)
    np.testing.assert_allclose(assert_reads_as(tmp_path, volume * 0.5 - 1024)["affine"], OBLIQUE, atol=1e-6)


@pytest.mark.parametrize("predictor", range(1, 8))
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_lossless_jpeg(predictor, bits, tmp_path):
    def change(data, plane):
        frame = imagecodecs.jpeg8_encode(plane, lossless=True, predictor=predictor, bitspersample=bits)
        set_compressed(data, uid.JPEGLossless, [frame], fragments=2)

    volume = noise(SHAPE, "u1" if bits == 8 else "u2", bits)
    volume[0, 0, :4] = [0, 2 ** (bits - 1), 0, 2**bits - 1]
    save(tmp_path, volume, change)
    assert_reads_as(tmp_path, volume)


@pytest.mark.parametrize("near", [0, 3])
@pytest.mark.parametrize(
    "volume", [smooth(4), smooth(8), smooth(12), smooth(16), noise(SHAPE, "u1"), noise(SHAPE, "u2")]
)
def test_jpeg_ls(near, volume, tmp_path):
    def encode(plane):
        return imagecodecs.jpegls_encode(plane, level=near, out=8 * plane.nbytes)

    save(tmp_path, volume, lambda data, plane: set_compressed(data, uid.JPEGLSNearLossless, [encode(plane)]))
    assert_reads_as(tmp_path, np.stack([imagecodecs.jpegls_decode(encode(plane)) for plane in volume]))


@pytest.mark.parametrize("volume", [noise(SHAPE, "i2"), noise(SHAPE, "u2"), smooth(12), noise((*SHAPE, 3), "u1")])
@pytest.mark.parametrize("options", [{"reversible": True}, {"reversible": False, "level": 60}, {"codecformat": "jp2"}])
def test_jpeg_2000(volume, options, tmp_path):
    def encode(plane):
        return imagecodecs.jpeg2k_encode(plane, **{"codecformat": "j2k", **options})

    save(tmp_path, volume, lambda data, plane: set_compressed(data, uid.JPEG2000, [encode(plane)]))
    decoded = np.stack([imagecodecs.jpeg2k_decode(encode(plane)) for plane in volume]).reshape(*SHAPE, -1)
    # The lossy wavelet is in floating point, so decoders may differ slightly.
    assert_reads_as(tmp_path, decoded[..., 0], "--channel", 0, within=2 if "level" in options else 0)


needs_opj_compress = pytest.mark.skipif(not shutil.which("opj_compress"), reason="needs OpenJPEG's opj_compress")


def textured(colours):
    """Blank, smooth and noisy parts in 12 signed bits, indexed [colour, y, x]."""
    colour, y, x = np.indices((colours, 75, 101))
    waves = np.clip(np.sin(x / 9 + colour) * np.cos(y / 7), 0, 1)
    return (1500 * waves + (x > 60) * noise(x.shape, "i2", 9)).astype("<i2")


def opj_compress(planes, options, folder):
    colours, height, width = planes.shape
    source, target = folder / "planes.rawl", folder / "planes.j2k"
    planes.tofile(source)
    layout = ["-F", f"{width},{height},{colours},12,s", "-n", "4"]
    subprocess.run(["opj_compress", "-i", source, "-o", target, *layout, *options.split()], check=True)
    return target.read_bytes()


def assert_stream_reads_as(stream, planes, folder, within=0):
    data = dicom_slice(np.moveaxis(planes, 0, -1).squeeze().astype("u2"), OBLIQUE, 0)
    data.PixelRepresentation = 1
    set_compressed(data, uid.JPEG2000, [stream])
    data.save_as(folder / "image.dcm", enforce_file_format=True)
    for channel, plane in enumerate(planes):
        assert_reads_as(folder / "image.dcm", plane[None], "--channel", channel, within=within)


def decoded_by_openjpeg(stream):
    return np.moveaxis(np.atleast_3d(imagecodecs.jpeg2k_decode(stream)), -1, 0)


PRECINCTS_AND_LAYERS = "-c [32,16],[16,32],[8,8],[4,2] -r 30,8,3"
TILES = "-d 13,6 -t 44,37 -T 2,5"


@needs_opj_compress
@pytest.mark.parametrize("colours", [1, 3])
@pytest.mark.parametrize("wavelet", ["", "-I"])
@pytest.mark.parametrize(
    "options",
    [
        *(f"-M {style} -r 20,4,1" for style in (1, 2, 4, 8, 16, 32, 1 + 4, 1 + 2 + 8, 63)),
        *(f"-p {order} {PRECINCTS_AND_LAYERS} {TILES}" for order in ("LRCP", "RLCP", "RPCL", "PCRL", "CPRL")),
        *(f"-b {size}" for size in ("4,4", "1024,4", "4,1024")),
        "-n 1",
        "-n 2 -d 31,31 -t 32,32",  # The first tiles are one pixel wide or high, at odd places.
        "-mct 0",
        "-ROI c=0,U=5",
        "-t 64,64 -TP R -SOP -EPH -PLT -TLM",
        "-r 9,1 -POC T1=0,0,2,2,3,CPRL/T1=2,0,2,4,3,RLCP",
    ],
)
def test_jpeg_2000_options(options, wavelet, colours, tmp_path):
    stream = opj_compress(textured(colours), f"{options} {wavelet}", tmp_path)
    assert_stream_reads_as(stream, decoded_by_openjpeg(stream), tmp_path, within=1 if wavelet else 0)


@needs_opj_compress
def test_jpeg_2000_with_bypass_in_a_region_of_interest(tmp_path):
    """OpenJPEG's decoder starts the bypass too late, so the original is the reference."""
    assert_stream_reads_as(opj_compress(textured(1), "-M 1 -ROI c=0,U=5", tmp_path), textured(1), tmp_path)


@needs_opj_compress
def test_jpeg_2000_with_subsampled_colours(tmp_path):
    planes = textured(3)[:, :74, :100]
    planes[1:] = planes[1:, ::2, ::2].repeat(2, axis=1).repeat(2, axis=2)
    stored = np.concatenate([planes[0].ravel(), planes[1:, ::2, ::2].ravel()])
    options = "-F 100,74,3,12,s@1x1:2x2:2x2 -mct 0 -p PCRL -c [16,16]"
    assert_stream_reads_as(opj_compress(stored[None, None], options, tmp_path), planes, tmp_path)


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def rearranged(stream, change):
    """Rewrites a stream of one tile in ways that OpenJPEG reads and does not write."""
    main, tile, at = {}, {}, 2
    while stream[at + 1] != 0x90:
        end = at + 2 + int.from_bytes(stream[at + 2 : at + 4])
        main[stream[at + 1]], at = stream[at + 4 : end], end
    packets = stream[at + 14 : -2]
    coding, quantisation = main[0x52], main[0x5C]
    if change in ("PPM", "PPT"):
        header = re.compile(rb"(\xff\x91.{4})(.*?\xff\x92)", re.DOTALL)
        headers, packets = b"".join(found[1] for found in header.findall(packets)), header.sub(rb"\1", packets)
        if change == "PPM":
            main[0x60] = b"\0" + len(headers).to_bytes(4) + headers
        else:
            tile[0x61] = b"\0" + headers
    elif change == "derived steps":
        main[0x5C] = bytes([quantisation[0] - 1]) + quantisation[1:3]
    else:
        main[0x52], main[0x5C] = coding[:6] + b"\1\1" + coding[8:], quantisation[:1] + quantisation[:0:-1]
        if change == "COC and QCC":
            main |= {0x53: b"\0\0" + coding[5:], 0x5D: b"\0" + quantisation}
        else:
            tile |= {0x52: coding, 0x5C: quantisation}
    main_header, tile_header = (b"".join(map(segment, one, one.values())) for one in (main, tile))
    # A length of 0 means that the tile runs to the end.
    return (
        stream[:2] + main_header + segment(0x90, bytes(7) + b"\1") + tile_header + b"\xff\x93" + packets + stream[-2:]
    )


@needs_opj_compress
@pytest.mark.parametrize("change", ["PPM", "PPT", "derived steps", "COC and QCC", "COD and QCD in the tile"])
def test_jpeg_2000_headers(change, tmp_path):
    stream = rearranged(opj_compress(textured(1), "-I -r 20,8 -SOP -EPH", tmp_path), change)
    assert_stream_reads_as(stream, decoded_by_openjpeg(stream), tmp_path, within=1)


@needs_opj_compress
def test_jpeg_2000_without_its_last_layer(tmp_path):
    whole = opj_compress(textured(1), "-r 8,1 -TP L", tmp_path)
    cut = whole[: whole.index(b"\xff\x90\0\x0a", whole.index(b"\xff\x93"))]
    assert_stream_reads_as(cut + whole[-2:], decoded_by_openjpeg(cut + whole[-2:]), tmp_path)
    # Without EOC, the layer may have been lost and not dropped.
    data = pydicom.dcmread(tmp_path / "image.dcm")
    set_compressed(data, uid.JPEG2000, [cut])
    data.save_as(tmp_path / "image.dcm")
    assert "cannot be decoded" in refusal(tmp_path / "image.dcm")


def test_baseline_jpeg_is_read_and_12_bit_lossy_jpeg_is_named(tmp_path):
    def encode(plane):
        return imagecodecs.jpeg8_encode(plane, bitspersample=8 if plane.itemsize == 1 else 12)

    def change(data, plane):
        set_compressed(data, uid.JPEGExtended12Bit, [encode(plane)])

    save(tmp_path, smooth(8), change)
    assert_reads_as(tmp_path, np.stack([imagecodecs.jpeg8_decode(encode(plane)) for plane in smooth(8)]), within=1)
    save(tmp_path, smooth(12), change)
    assert "lossy JPEG of more than 8 bits" in refusal(tmp_path)


@pytest.mark.parametrize("syntax", [None, *DICOM_ENCODERS])
def test_signed_values_of_12_bits_under_an_overlay(syntax, tmp_path):
    def change(data, plane):
        data.BitsStored, data.HighBit = 12, 11
        words = plane.view("u2") & 0x0FFF
        data.PixelData = (words | 0x4000).tobytes()
        if syntax:
            set_compressed(data, syntax, [DICOM_ENCODERS[syntax](words)])

    volume = noise(SHAPE, "i2", 12)
    save(tmp_path, volume, change)
    assert_reads_as(tmp_path, volume)


@pytest.mark.parametrize("planar", [0, 1])
def test_colour_needs_a_channel(planar, tmp_path):
    def change(data, plane):
        data.PlanarConfiguration = planar
        data.PixelData = (np.moveaxis(plane, -1, 0) if planar else plane).tobytes()

    volume = noise((*SHAPE, 3), "u1")
    save(tmp_path, volume, change)
    assert "--channel" in refusal(tmp_path)
    assert_reads_as(tmp_path, volume[..., 1], "--channel", 1)


@pytest.mark.parametrize("syntax", [None, *DICOM_ENCODERS])
def test_an_enhanced_file_with_shuffled_frames_and_two_time_points(syntax, tmp_path):
    volumes = noise((2, *SHAPE), "u2", 12)
    frames = [(1, 2), (0, 0), (1, 0), (0, 3), (1, 1), (0, 1), (1, 3), (0, 2)]
    planes = np.stack([volumes[frame] for frame in frames])
    data = dicom_slice(planes, OBLIQUE, 0)
    data.SOPClassUID = uid.EnhancedCTImageStorage
    data.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=data.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=data.PixelSpacing),
    )
    del data.ImageOrientationPatient, data.ImagePositionPatient, data.PixelSpacing
    data.PerFrameFunctionalGroupsSequence = [
        item(
            FrameContentSequence=item(TemporalPositionIndex=time + 1),
            PlanePositionSequence=item(ImagePositionPatient=dicom_slice(planes[0], OBLIQUE, z).ImagePositionPatient),
            PixelValueTransformationSequence=item(RescaleSlope=z + 1, RescaleIntercept=-z),
        )[0]
        for time, z in frames
    ]
    if syntax:
        set_compressed(data, syntax, [DICOM_ENCODERS[syntax](plane) for plane in planes], fragments=3)
    data.save_as(tmp_path / "enhanced.dcm", enforce_file_format=True)

    assert "2 frames" in refusal(tmp_path)
    z = np.arange(SHAPE[0]).reshape(-1, 1, 1)
    facts = assert_reads_as(tmp_path / "enhanced.dcm", volumes[1] * (z + 1) - z, "--frame", 1)
    np.testing.assert_allclose(facts["affine"], OBLIQUE, atol=1e-6)
