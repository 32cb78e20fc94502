"""One scan gives one mask in any format, and other readers place that mask on the scan."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from running import OBLIQUE, assert_reads_as, info, run
from scan_files import FORMATS, SWAP_LPS_AND_RAS, save_dicom, save_nifti, save_with_itk, spacing_of

JOB = ["--seed", "22,15,9", "--lower", "800", "--device", "cpu"]
SPACING = ["--spacing", ",".join(map(str, spacing_of(OBLIQUE)))]


def phantom():
    z, y, x = np.mgrid[:20, :36, :40]
    ball = (0.75 * (x - 22)) ** 2 + (y - 15) ** 2 + (1.5 * (z - 9)) ** 2 < 81
    return (8 * np.random.default_rng(0).integers(30, 90, ball.shape) + 640 * ball).astype(np.uint16)


def segment(scan, folder, *flags, job=JOB):
    run("segment", scan, "-o", folder, "--save", "mask,phi,speed", *job, *flags)
    return folder


def voxels(path):
    return np.asanyarray(nibabel.load(path).dataobj).T


def itk_affine(image):
    lps = np.eye(4)
    lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    lps[:3, 3] = image.GetOrigin()
    return SWAP_LPS_AND_RAS @ lps


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    save_nifti(folder / "scan.nii", phantom(), OBLIQUE)
    segment(folder / "scan.nii", folder / "out")
    assert 2000 < voxels(folder / "out/mask.nii.gz").sum() < 3500
    return folder


@pytest.mark.parametrize("title", [title for title in FORMATS if "JPEG slices" not in title])
def test_each_lossless_format_gives_the_same_mask(title, reference, tmp_path):
    name, save = FORMATS[title]
    save(tmp_path / name, phantom(), OBLIQUE)
    job = [word if word != "800" else "100" for word in JOB] if "8 bits" in title else JOB
    if "8 bits" in title:
        save_nifti(tmp_path / "eighth.nii", phantom() // 8, OBLIQUE)
        reference = segment(tmp_path / "eighth.nii", tmp_path / "eighth/out", job=job).parent
    mask = segment(tmp_path / name, tmp_path / "out", *(SPACING if "slices" in title else []), job=job) / "mask.nii.gz"

    np.testing.assert_array_equal(voxels(mask), voxels(reference / "out/mask.nii.gz"))
    np.testing.assert_allclose(nibabel.load(mask).header.get_zooms(), spacing_of(OBLIQUE), rtol=1e-6)
    if "TIFF" not in title and "slices" not in title:
        np.testing.assert_allclose(nibabel.load(mask).get_sform(), OBLIQUE, atol=1e-5)
        np.testing.assert_allclose(nibabel.load(mask).get_qform(), OBLIQUE, atol=1e-5)


@pytest.mark.parametrize("name", ["mask", "phi", "speed"])
@pytest.mark.parametrize(("format_name", "ending"), [("nifti", "nii.gz"), ("nrrd", "nrrd"), ("tiff", "tif")])
def test_other_readers_open_each_output(name, format_name, ending, reference, tmp_path):
    path = segment(reference / "scan.nii", tmp_path / "out", "--format", format_name) / f"{name}.{ending}"
    expected = voxels(reference / f"out/{name}.nii.gz")

    image = sitk.ReadImage(path)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), expected)
    np.testing.assert_allclose(assert_reads_as(path, expected, within=1e-9)["affine"], OBLIQUE, atol=1e-5)
    if format_name != "tiff":
        np.testing.assert_allclose(itk_affine(image), OBLIQUE, atol=1e-5)
        return
    with tifffile.TiffFile(path) as file:
        np.testing.assert_array_equal(file.asarray(), expected)
        assert (file.series[0].axes, file.imagej_metadata["unit"]) == ("ZYX", "mm")
        spacing = [*(1 / np.array(file.pages[0].resolution)), file.imagej_metadata["spacing"]]
    np.testing.assert_allclose(spacing, spacing_of(OBLIQUE), rtol=1e-6)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_mask_repeats_the_scans_forms_but_not_its_scaling(kind, tmp_path):
    scan = kind(phantom().T, None)
    scan.set_qform(OBLIQUE @ np.diag([1, 1, -1, 1]), code=1)
    scan.set_sform(OBLIQUE, code=4)
    scan.header.set_xyzt_units("micron", "sec")
    scan.header.set_slope_inter(1.0, 8.0)
    scan.header["cal_max"], scan.header["intent_code"] = 900, 3
    nibabel.save(scan, tmp_path / "scan.nii")

    ours = nibabel.load(segment(tmp_path / "scan.nii", tmp_path / "out") / "mask.nii.gz")
    theirs = nibabel.load(tmp_path / "scan.nii").header
    for field in theirs:
        if field.startswith(("qform", "sform", "quatern", "qoffset", "srow", "pixdim", "xyzt", "dim")):
            np.testing.assert_array_equal(ours.header[field], theirs[field], field)
    assert (ours.dataobj.slope, ours.dataobj.inter, ours.header["cal_max"], ours.header["intent_code"]) == (1, 0, 0, 0)


@pytest.mark.parametrize("seed", range(8))
def test_the_qform_written_is_the_affine_at_any_rotation_and_handedness(seed, tmp_path):
    affine = OBLIQUE.copy()
    half_turns = [np.diag(signs) for signs in ([-1, -1, 1], [1, -1, -1], [-1, 1, -1], [-1, 1, 1])]
    rotation = half_turns[seed] if seed < 4 else np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    affine[:3, :3] = rotation * spacing_of(OBLIQUE)
    save_with_itk(tmp_path / "scan.mha", phantom(), affine)
    mask = nibabel.load(segment(tmp_path / "scan.mha", tmp_path / "out") / "mask.nii.gz")
    np.testing.assert_allclose(mask.get_qform(), affine, atol=1e-4)


def test_the_mask_of_a_tilted_series_keeps_the_shear_and_no_patient_details(tmp_path):
    sheared = np.array([[1, 0, 0, 5], [0, 1, 0.4, 6], [0, 0, 1.5, 7], [0, 0, 0, 1]])
    save_dicom(tmp_path / "series", phantom(), sheared)
    result = run("segment", tmp_path / "series", "-o", tmp_path / "out", *JOB)

    mask = tmp_path / "out/mask.nii.gz"
    np.testing.assert_allclose(nibabel.load(mask).affine, sheared, atol=1e-6)
    np.testing.assert_allclose(info(mask)["spacing"], [1, 1, 1.5])
    assert sitk.ReadImage(mask).GetSize() == (40, 36, 20)
    texts = [result.stderr, str(info(tmp_path / "series")), str(nibabel.load(mask).header)]
    texts += [file.read_text("latin-1") for file in (tmp_path / "out").rglob("*.*")]
    assert not any("Doe^Jane" in text or "PATIENT-4711" in text for text in texts)
