"""Other level-set tools on the same jobs, each from the scan's file to a mask's file."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np
from inputs import Job, Volume, load, save

# Morphological snakes never rest exactly. They count as settled when this many steps change the volume by 0.02%.
SETTLED_STEPS = 10


@dataclass(frozen=True)
class Result:
    mask: Volume
    steps: int
    settled: bool


Peer = Callable[[Job, Path, Path, float], Result]


def seed_distance(job: Job, shape: tuple[int, ...]) -> Volume:
    z, y, x = (np.arange(size, dtype=np.float32) - at for size, at in zip(shape, job.seed[::-1], strict=True))
    distance: Volume = np.sqrt(z[:, None, None] ** 2 + y[:, None] ** 2 + x**2) - 3
    return distance


def simpleitk(job: Job, scan: Path, out: Path, deadline: float) -> Result:
    """The threshold level set. Its speed is in intensity units, so scaling it by the half width gives isofront's."""
    sitk = import_module("SimpleITK")
    image = sitk.ReadImage(str(scan), sitk.sitkFloat32)
    if job.smooth:
        image = sitk.SmoothingRecursiveGaussian(image, job.smooth)
    start = sitk.GetImageFromArray(seed_distance(job, image.GetSize()[::-1]))
    start.CopyInformation(image)
    level_set = sitk.ThresholdSegmentationLevelSetImageFilter()
    level_set.SetLowerThreshold(job.lower)
    level_set.SetUpperThreshold(job.upper)
    level_set.SetPropagationScaling(2 / (job.upper - job.lower))
    level_set.SetCurvatureScaling(job.curvature)
    level_set.SetMaximumRMSError(0.002)
    # It cannot be stopped by the clock and still give a result, so it always runs to its end.
    level_set.SetNumberOfIterations(20_000)
    mask = level_set.Execute(start, image) < 0
    sitk.WriteImage(mask, str(out))
    return Result(sitk.GetArrayFromImage(mask), level_set.GetElapsedIterations(), level_set.GetRMSChange() <= 0.002)


def snakes(module: str, arrays: str) -> Peer:
    """Morphological Chan-Vese on the window model's speed, which stops it where isofront stops.

    Without smoothing it is both quickest and most accurate on these jobs.
    """

    def run(job: Job, scan: Path, out: Path, deadline: float) -> Result:
        xp: Any = import_module(arrays)
        image = xp.asarray(load(scan), dtype=xp.float32)
        if job.smooth:
            image = import_module(module.replace("segmentation", "filters")).gaussian(image, sigma=job.smooth)
        speed = xp.clip(xp.minimum(image - job.lower, job.upper - image) * 2 / (job.upper - job.lower), -1, 1)
        mask = xp.asarray(np.less(seed_distance(job, image.shape), 0))
        steps, settled = 0, False
        while steps == 0 or not settled and time.perf_counter() < deadline:
            before = int(mask.sum())
            # cuCIM 26.10 moves the front along the first two axes only, so the axes take turns.
            turn = steps // SETTLED_STEPS % 3 if arrays == "cupy" else 0
            order, back = (np.roll([0, 1, 2], way * turn).tolist() for way in (1, -1))
            turned, start = (xp.ascontiguousarray(array.transpose(order)) for array in (speed, mask))
            chan_vese = import_module(module).morphological_chan_vese
            mask = chan_vese(turned, SETTLED_STEPS, init_level_set=start, smoothing=0).transpose(back)
            steps, settled = steps + SETTLED_STEPS, abs(int(mask.sum()) - before) <= 2e-4 * before
        found = np.asarray(mask.get() if arrays == "cupy" else mask, dtype=np.uint8)
        save(found, out, like=scan)
        return Result(found, steps, settled)

    return run


def installed() -> dict[str, Peer]:
    """By name and version."""
    versions = {package.name.lower().split("-cu")[0]: package.version for package in metadata.distributions()}
    known = {
        "SimpleITK": simpleitk,
        "scikit-image": snakes("skimage.segmentation", "numpy"),
        "cuCIM": snakes("cucim.skimage.segmentation", "cupy"),
    }
    return {f"{name} {versions[name.lower()]}": peer for name, peer in known.items() if name.lower() in versions}
