"""DICOM as pydicom writes it, compressed by libjpeg-turbo, CharLS and OpenJPEG."""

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
