"""Times isofront's reading of a 512x512x300 scan in each format, beside nibabel, SimpleITK and tifffile.

    python benches/read.py target/release/isofront out/bench [TITLE...]

Times are medians with the files in the page cache, from the path to all voxels in memory.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import SimpleITK as sitk
import tifffile
from scan_files import FORMATS, Array

SHAPE = (300, 512, 512)
AFFINE = np.diag([0.75, 0.75, 1.25, 1.0])
PEERS = ("nibabel", "SimpleITK", "tifffile")
RUNS = 21
# A format's readers take no more turns once they have taken this long in all.
PATIENCE_SECONDS = 20.0
THREADS = os.cpu_count() or 1


def phantom() -> Array:
    """A noisy body with a bright ball in it, on a blank background, which compresses as CT does."""
    z, y, x = np.meshgrid(*(np.linspace(-1, 1, size, dtype=np.float32) for size in SHAPE), indexing="ij", sparse=True)
    tissue = np.random.default_rng(0).standard_normal(SHAPE, dtype=np.float32) * 12 + 1050 + 60 * np.sin(9 * x + 5 * z)
    tissue += np.float32(600) * ((x - 0.2) ** 2 + y**2 + z**2 < 0.04)
    return np.asarray(tissue * (x**2 + 1.4 * y**2 < 0.8), dtype=np.uint16)


def peers_for(path: Path) -> dict[str, Callable[[], Any]]:
    """Each peer's quickest way into memory: no conversion of the type, no mapping, and all cores where it has threads."""
    name = path.name
    if name.startswith("dicom"):
        return {"SimpleITK": lambda: sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)))}
    files = sorted(str(file) for file in path.iterdir()) if path.is_dir() else str(path)
    peers: dict[str, Callable[[], Any]] = {"SimpleITK": lambda: sitk.ReadImage(files)}
    if name.startswith("scan."):
        load: Callable[..., Any] = nibabel.load
        peers["nibabel"] = lambda: np.asanyarray(load(path, mmap=False).dataobj)
    elif name.endswith(".tif"):
        peers["tifffile"] = lambda: tifffile.imread(files, maxworkers=THREADS)
    elif name.endswith("_tif"):
        peers["tifffile"] = lambda: tifffile.imread(files, ioworkers=THREADS)
    return peers


def time_peer(read: Callable[[], Any]) -> float | None:
    """None if the peer cannot read the file."""
    start = time.perf_counter()
    try:
        _voxels = read()  # Kept, so that freeing them is not timed.
    except RuntimeError:
        return None
    return time.perf_counter() - start


def time_isofront(binary: Path, path: Path, mean: float) -> float:
    facts = json.loads(subprocess.check_output([binary, "info", path, "--json"]))
    if facts["shape"] != list(SHAPE[::-1]) or abs(facts["mean"] - mean) > 0.005 * mean:
        raise ValueError(f"isofront misread {path}: {facts}")
    return float(facts["seconds"]["read"])


def median_seconds(binary: Path, path: Path, mean: float) -> dict[str, float]:
    """The readers take turns, so that a machine whose speed drifts slows them all alike."""
    times: dict[str, list[float]] = {"isofront": []}
    while len(times["isofront"]) < RUNS and sum(map(sum, times.values())) < PATIENCE_SECONDS:
        times["isofront"].append(time_isofront(binary, path, mean))
        for peer, read in peers_for(path).items():
            if seconds := time_peer(read):
                times.setdefault(peer, []).append(seconds)
    return {reader: statistics.median(own) for reader, own in times.items()}


def table(binary: Path, work: Path, titles: Iterable[str] = FORMATS) -> str:
    """A Markdown table. The scans, 2 GB in all, are kept under `work` for the next run."""
    folder = work / "formats"
    folder.mkdir(parents=True, exist_ok=True)
    sitk.ProcessObject.GlobalWarningDisplayOff()
    volume = phantom()
    mean = float(volume.mean())
    rows = [["512x512x300 uint16", "isofront", *PEERS, "quickest peer / isofront"], ["---"] + ["---:"] * 5]
    for title in titles:
        name, save = FORMATS[title]
        path, finished = folder / name, folder / f"{name}.finished"
        if not finished.exists():
            save(path, volume, AFFINE)
            finished.touch()
        theirs = median_seconds(binary, path, mean / 8 if "8 bits" in title else mean)
        ours = theirs.pop("isofront")
        cells = [f"{1000 * seconds:.0f} ms" if seconds else "" for seconds in (ours, *map(theirs.get, PEERS))]
        rows.append([title, *cells, f"{min(theirs.values()) / ours:.2f}" if theirs else ""])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("titles", nargs="*", metavar="TITLE", help="rows to time; by default all")
    arguments = parser.parse_args()
    print(table(arguments.binary, arguments.work, arguments.titles or FORMATS))
