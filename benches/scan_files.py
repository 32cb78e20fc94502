"""Saves one volume in each format that isofront reads, with other people's writers.

Volumes are uint16, indexed [z, y, x]. Affines take [x, y, z, 1] to RAS millimetres.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk
import tifffile
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

Array = NDArray[Any]
SWAP_LPS_AND_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def spacing_of(affine: Array) -> list[float]:
    return [float(step) for step in np.linalg.norm(affine[:3, :3], axis=0)]


def save_nifti(path: Path, volume: Array, affine: Array) -> None:
    image = nibabel.Nifti1Image(volume.T, affine)
    image.set_qform(affine, code=1)
    nibabel.save(image, path)


def save_with_itk(path: Path, volume: Array, affine: Array, compress: bool = False) -> None:
    lps = SWAP_LPS_AND_RAS @ affine
    image = sitk.GetImageFromArray(volume)
    image.SetSpacing(spacing_of(affine))
    image.SetOrigin(lps[:3, 3].tolist())
    image.SetDirection((lps[:3, :3] / spacing_of(affine)).ravel().tolist())
    sitk.WriteImage(image, path, useCompression=compress)


def save_imagej(path: Path, volume: Array, affine: Array, compression: str | None = None) -> None:
    x, y, z = spacing_of(affine)
    metadata = {"axes": "ZYX", "unit": "mm", "spacing": z}
    tifffile.imwrite(path, volume, imagej=True, resolution=(1 / x, 1 / y), metadata=metadata, compression=compression)


def save_ome(path: Path, volume: Array, affine: Array) -> None:
    sizes = {f"PhysicalSize{axis}": 1000 * step for axis, step in zip("XYZ", spacing_of(affine), strict=True)}
    tifffile.imwrite(path, volume, ome=True, tile=(256, 256), compression="zlib", metadata={"axes": "ZYX", **sizes})


def save_slices(path: Path, volume: Array, affine: Array, ending: str) -> None:
    """JPEG and BMP hold 8 bits, so they get an eighth of each value."""
    path.mkdir(exist_ok=True)
    for z, plane in enumerate(volume):
        pixels = (plane // 8).astype(np.uint8) if ending in ("jpg", "bmp") else plane
        options = {"png": {"compress_level": 1}, "jpg": {"quality": 90}}.get(ending, {})
        Image.fromarray(pixels).save(path / f"slice{z:04}.{ending}", None, **options)


def dicom_slice(plane: Array, affine: Array, z: int) -> pydicom.Dataset:
    """Slice `z` of a CT series, uncompressed."""
    lps, (x_step, y_step, z_step) = SWAP_LPS_AND_RAS @ affine, spacing_of(affine)
    data = pydicom.Dataset()
    data.SOPClassUID, data.Modality = uid.CTImageStorage, "CT"
    data.PatientName, data.PatientID = "Doe^Jane", "PATIENT-4711"
    data.StudyInstanceUID, data.SeriesInstanceUID, data.SeriesNumber = "2.25.1", "2.25.2", 2
    data.InstanceNumber, data.SliceThickness = z + 1, round(z_step, 6)
    data.ImagePositionPatient = (lps @ [0, 0, z, 1])[:3].round(6).tolist()
    data.ImageOrientationPatient = np.concatenate([lps[:3, 0] / x_step, lps[:3, 1] / y_step]).round(9).tolist()
    data.PixelSpacing = [round(y_step, 6), round(x_step, 6)]
    data.set_pixel_data(plane, "MONOCHROME2" if plane.shape[-1] != 3 else "RGB", 8 * plane.itemsize)
    return data


def set_compressed(data: pydicom.Dataset, syntax: uid.UID, frames: list[bytes], fragments: int = 1) -> None:
    data.file_meta.TransferSyntaxUID = syntax
    data.PixelData = encapsulate(frames, fragments_per_frame=fragments, has_bot=False)
    data["PixelData"].VR, data["PixelData"].is_undefined_length = "OB", True


DICOM_ENCODERS: dict[uid.UID, Callable[[Array], Any]] = {
    uid.JPEGLosslessSV1: partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True),
}


def save_dicom(path: Path, volume: Array, affine: Array, syntax: uid.UID = uid.ExplicitVRLittleEndian) -> None:
    path.mkdir(exist_ok=True)
    for z, plane in enumerate(volume):
        data = dicom_slice(plane, affine, z)
        if syntax in DICOM_ENCODERS:
            set_compressed(data, syntax, [bytes(DICOM_ENCODERS[syntax](plane))])
        data.save_as(path / f"{z:04}.dcm", enforce_file_format=True)


# Each format's title, the name of its file or folder, and its writer.
FORMATS: dict[str, tuple[str, Callable[[Path, Array, Array], None]]] = {
    "NIfTI": ("scan.nii", save_nifti),
    "NIfTI, gzip": ("scan.nii.gz", save_nifti),
    "NIfTI pair": ("scan.hdr", save_nifti),
    "NRRD": ("raw.nrrd", save_with_itk),
    "NRRD, gzip": ("gzip.nrrd", partial(save_with_itk, compress=True)),
    "MetaImage": ("raw.mha", save_with_itk),
    "MetaImage, zlib": ("zlib.mha", partial(save_with_itk, compress=True)),
    "ImageJ TIFF": ("raw.tif", save_imagej),
    "ImageJ TIFF, Deflate": ("deflate.tif", partial(save_imagej, compression="zlib")),
    "ImageJ TIFF, LZW": ("lzw.tif", partial(save_imagej, compression="lzw")),
    "ImageJ TIFF, Zstandard": ("zstd.tif", partial(save_imagej, compression="zstd")),
    "OME-TIFF, Deflate tiles": ("tiled.ome.tif", save_ome),
    "PNG slices": ("slices_png", partial(save_slices, ending="png")),
    "TIFF slices": ("slices_tif", partial(save_slices, ending="tif")),
    "JPEG slices, 8 bits": ("slices_jpg", partial(save_slices, ending="jpg")),
    "BMP slices, 8 bits": ("slices_bmp", partial(save_slices, ending="bmp")),
    "DICOM": ("dicom_raw", save_dicom),
    "DICOM, lossless JPEG": ("dicom_jpeg", partial(save_dicom, syntax=uid.JPEGLosslessSV1)),
    "DICOM, JPEG-LS": ("dicom_jpeg_ls", partial(save_dicom, syntax=uid.JPEGLSLossless)),
    "DICOM, JPEG 2000": ("dicom_jpeg_2000", partial(save_dicom, syntax=uid.JPEG2000Lossless)),
}
