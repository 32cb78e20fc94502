"""The benchmark's jobs, and the scans they run on: the sample enlarged, and synthetic shapes with known truth."""

import gzip
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

ASSETS = Path(__file__).resolve().parent.parent / "assets"

Volume = NDArray[Any]
Truth = NDArray[np.bool_]


@dataclass(frozen=True)
class Job:
    """A window job. Arrays are indexed [z, y, x], and the seed is x, y, z."""

    name: str
    make: Callable[[], tuple[Volume, Truth]]
    seed: tuple[int, int, int]
    lower: float
    upper: float
    curvature: float
    smooth: float = 0

    def scan(self, work: Path) -> Path:
        """The scan's file, made on first use."""
        path = work / f"{self.name}.nii.gz"
        if not path.exists():
            scan, truth = self.make()
            np.save(work / f"{self.name}_truth.npy", np.packbits(truth))
            if self.name == "x1":
                shutil.copy(ASSETS / "mni_t1.nii.gz", path)
            else:
                save(scan, path)
        return path

    def dice(self, mask: Volume, work: Path) -> float:
        truth, found = np.load(work / f"{self.name}_truth.npy"), np.packbits(mask != 0)
        both, each = (
            np.bitwise_count(truth & found).sum(),
            np.bitwise_count(truth).sum() + np.bitwise_count(found).sum(),
        )
        return float(2 * both / each)

    def seed_flags(self) -> list[str]:
        return ["--seed", "{},{},{},3".format(*self.seed)]

    def flags(self) -> list[str]:
        window = f"--threshold {(self.lower + self.upper) / 2} --epsilon {(self.upper - self.lower) / 2}"
        return [*self.seed_flags(), *f"{window} --curvature {self.curvature} --smooth {self.smooth}".split()]


def load(path: Path) -> Volume:
    image = nibabel.load(path)
    assert isinstance(image, nibabel.Nifti1Image)
    return np.asarray(image.dataobj).T


def save(volume: Volume, path: Path, like: Path | None = None) -> None:
    """As nibabel does, at gzip level 1, but whole or not at all."""
    affine = nibabel.Nifti1Image.from_filename(like).affine if like else np.eye(4)
    partial = path.with_suffix(".partial")
    partial.write_bytes(gzip.compress(nibabel.Nifti1Image(volume.T, affine).to_bytes(), compresslevel=1))
    partial.rename(path)


def enlarge(volume: Volume, factor: int) -> Volume:
    """Linear interpolation, rounded back to uint8."""

    def neighbours(size: int) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
        position = np.clip((np.arange(size * factor) + 0.5) / factor - 0.5, 0, size - 1)
        low = position.astype(np.intp)
        return low, np.minimum(low + 1, size - 1), (position - low).astype(np.float32)

    low, high, part = neighbours(volume.shape[2])
    wide = volume[:, :, low] * (1 - part) + volume[:, :, high] * part
    low, high, part = neighbours(volume.shape[1])
    slices = np.ascontiguousarray(wide[:, low] * (1 - part[:, None]) + wide[:, high] * part[:, None])
    blend = zip(*neighbours(volume.shape[0]), strict=True)
    return np.stack(
        [(slices[low] * (1 - part) + slices[high] * part + 0.5).astype(np.uint8) for low, high, part in blend]
    )


def brain(factor: int) -> Job:
    def make() -> tuple[Volume, Truth]:
        scan, white = (enlarge(load(ASSETS / name), factor) for name in ("mni_t1.nii.gz", "mni_white_matter.nii.gz"))
        return scan, np.greater(white, 127)

    return Job(f"x{factor}", make, (70 * factor, 120 * factor, 100 * factor), 196, 260, 0.2)


def with_noise(truth: Truth, sigma: float) -> tuple[Volume, Truth]:
    """int16: 200 inside and 0 outside, plus Gaussian noise."""
    noise = np.random.default_rng(1).standard_normal(truth.shape, dtype=np.float32) * sigma
    return (noise + truth * np.float32(200)).astype(np.int16), truth


def tumour() -> tuple[Volume, Truth]:
    z, y, x = (axis.astype(np.float32) for axis in np.ogrid[:300, :512, :512])
    return with_noise(((x - 300) / 18) ** 2 + ((y - 200) / 14) ** 2 + ((z - 170) / 12) ** 2 < 1, 20)


def tree() -> tuple[Volume, Truth]:
    """Seven generations of branches, from radius 6 down to 1.5."""
    truth, random = np.zeros((256, 256, 256), bool), np.random.default_rng(2)
    ends = [(np.array([8.0, 128, 128]), np.array([1.0, 0, 0]))]
    for radius, length in zip(np.geomspace(6, 1.5, 7), np.geomspace(60, 20, 7), strict=True):
        axis = np.ones_like(truth)
        for start, heading in ends:
            points = np.clip(start + np.linspace(0, length, 200)[:, None] * heading, 0, 255)
            axis[tuple(points.round().astype(int).T)] = False
        reach = np.mgrid[-6:7, -6:7, -6:7].reshape(3, -1).T
        ball = reach[np.linalg.norm(reach, axis=1) <= radius]
        truth[tuple(np.clip(np.argwhere(~axis)[:, None] + ball, 0, 255).reshape(-1, 3).T)] = True
        turned = [(start + length * heading, heading + random.normal(0, 0.6, 3)) for start, heading in ends * 2]
        ends = [(start, heading / np.linalg.norm(heading)) for start, heading in turned]
    return with_noise(truth, 15)


def noisy() -> tuple[Volume, Truth]:
    scan, truth = brain(1).make()
    return (scan + np.random.default_rng(3).normal(0, 20, scan.shape)).astype(np.float32), truth


def porous() -> tuple[Volume, Truth]:
    grains = ndimage.gaussian_filter(np.random.default_rng(4).standard_normal((256, 256, 256), dtype=np.float32), 2)
    grains[124:133, 124:133, 124:133] = 1
    return with_noise(grains > 0, 15)


BRAINS = [brain(1), brain(2), brain(4)]
SHAPES = [
    Job("tumour", tumour, (300, 200, 170), 100, 300, 0.5, smooth=0.5),
    Job("tree", tree, (128, 128, 20), 100, 300, 0.2),
    Job("noisy", noisy, (70, 120, 100), 196, 260, 0.2, smooth=1),
    Job("porous", porous, (128, 128, 128), 100, 300, 0.2),
]
