"""Measures each model's accuracy against labelled scans, and prints Markdown tables.

    python benches/accuracy.py target/release/isofront DATA [--only seed-alone region ...]

DATA holds `cases.json` and a folder `scans`. Each case has a `name`, a `scan`, a `label` file with the
`label_range` of its structure, some `seeds` as x,y,z, and `tuned` flags for the first seed.
Needs numpy, scipy and SimpleITK.
"""

import argparse
import functools
import itertools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

Array = np.ndarray[Any, Any]
Point = Sequence[int]
# Other labels count as structures to click in if they hold a ball of this radius, in voxels.
LEAST_DEPTH = 4


@dataclass(frozen=True)
class Case:
    name: str
    scan: Path
    label: Path
    label_range: tuple[int, int]
    seeds: tuple[Point, ...] = ()
    tuned: str = ""

    @property
    def truth(self) -> Array:
        labels = voxels(self.label)
        return (labels >= self.label_range[0]) & (labels <= self.label_range[1])


@dataclass(frozen=True)
class Result:
    mask: Array
    report: dict[str, Any]
    seconds: float

    @property
    def warned(self) -> bool:
        return self.report["status"] != "ok" or any(found["unsure"] for found in self.report["candidates"])


@dataclass(frozen=True)
class Bench:
    binary: Path
    cases: list[Case]
    scratch: Path
    threads: int

    def segment(self, scan: Path, *flags: object) -> Result:
        out = self.scratch / "out"
        fixed = ["-o", out, "--overwrite", "--save", "mask", "--device", "cpu", "--threads", self.threads]
        started = time.perf_counter()
        command = list(map(str, [self.binary, "segment", scan, *flags, *fixed]))
        done = subprocess.run(command, capture_output=True, check=False)
        seconds = time.perf_counter() - started
        if done.returncode not in (0, 3):
            raise RuntimeError(done.stderr.decode())
        mask = sitk.GetArrayFromImage(sitk.ReadImage(out / "mask.nii.gz"))
        return Result(mask, json.loads((out / "report.json").read_text()), seconds)

    def write(self, name: str, values: Array, like: Path | None = None) -> Path:
        image = sitk.GetImageFromArray(values)
        if like:
            image.CopyInformation(read(like))
        sitk.WriteImage(image, self.scratch / name)
        return self.scratch / name

    @property
    def nucleus(self) -> Case:
        return next(case for case in self.cases if case.name == "nucleus")


@functools.cache
def read(path: Path) -> Any:
    return sitk.ReadImage(path)


def voxels(path: Path) -> Array:
    """Indexed z, y, x."""
    return sitk.GetArrayViewFromImage(read(path))


def dice(mask: Array, truth: Array) -> float:
    return float(2 * np.count_nonzero(truth & (mask != 0)) / (np.count_nonzero(mask) + np.count_nonzero(truth)))


def seed_flag(seed: Point) -> str:
    return "--seed=" + ",".join(map(str, seed))


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print("| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")


def depths(truth: Array) -> tuple[Array, Array]:
    """The x,y,z of each voxel of `truth`, and its distance from the outside in voxels."""
    box = ndimage.find_objects(truth.astype(np.uint8))[0]
    depth = ndimage.distance_transform_edt(np.pad(truth[box], 1))[1:-1, 1:-1, 1:-1]
    return (np.argwhere(depth > 0) + [part.start for part in box])[:, ::-1], depth[depth > 0]


def random_clicks(truth: Array, count: int) -> list[Point]:
    """Voxels at least two deep, each as likely as any other."""
    points, depth = depths(truth)
    return list(np.random.default_rng(12).choice(points[depth >= 2], count, replace=False).tolist())


def click_table(bench: Bench, title: str, clicks: Iterable[tuple[Case, Sequence[Point]]]) -> None:
    rows, scores, warned = [], [], []
    for case, seeds in clicks:
        results = [bench.segment(case.scan, seed_flag(seed)) for seed in seeds]
        own = [dice(result.mask, case.truth) for result in results]
        shown = (f"{score:.2f}{'?' * result.warned}" for score, result in zip(own, results, strict=True))
        rows.append((case.name, " ".join(shown), float(np.mean(own))))
        scores += own
        warned += [result.warned for result in results]
    table(title, ["structure", "Dice (? where it warned)", "mean"], rows)
    poor, warnings = np.array(scores) < 0.6, np.array(warned)
    print(
        f"\n{len(scores)} clicks: mean {np.mean(scores):.3f}, median {np.median(scores):.3f}, worst {min(scores):.3f}."
        f" It warned of {sum(warnings[poor])} of the {sum(poor)} under 0.6,"
        f" and of {sum(warnings[~poor])} of the other {sum(~poor)}."
    )


def tuned(bench: Bench) -> None:
    def row(case: Case) -> tuple[str, str, float]:
        result = bench.segment(case.scan, seed_flag(case.seeds[0]), *case.tuned.split())
        return case.name, f"`{case.tuned}`", dice(result.mask, case.truth)

    table("Window, with tuned bounds", ["structure", "flags", "Dice"], map(row, bench.cases))


def seed_alone(bench: Bench) -> None:
    click_table(bench, "Seed alone, from the listed seeds", ((case, case.seeds) for case in bench.cases))


def other_structures(bench: Bench) -> Iterable[Case]:
    """The other labels of the cases' label maps, and scans with a `_label` file that no case uses."""
    maps = {(case.scan, case.label) for case in bench.cases if case.label_range[0] == case.label_range[1]}
    for label in bench.cases[0].scan.parent.glob("*_label.*"):
        scan = label.with_name(label.name.replace("_label.", "."))
        if scan.exists():
            maps.add((scan, label))
    used = {(case.label, case.label_range) for case in bench.cases}
    for scan, label in sorted(maps):
        for value in np.unique(voxels(label))[1:].tolist():
            case = Case(f"{scan.name.split('.')[0]} {value}", scan, label, (value, value))
            if (label, case.label_range) not in used and depths(case.truth)[1].max() >= LEAST_DEPTH:
                yield case


def other_clicks(bench: Bench) -> None:
    clicks = ((case, random_clicks(case.truth, 5)) for case in bench.cases)
    click_table(bench, "Seed alone, from random clicks in the same structures", clicks)


def held_out(bench: Bench) -> None:
    for scan, cases in itertools.groupby(other_structures(bench), key=lambda case: case.scan):
        clicks = ((case, random_clicks(case.truth, 1)) for case in cases)
        click_table(bench, f"Seed alone, from a random click in each other structure of {scan.name}", clicks)


def from_middle(size: int) -> list[Array]:
    """z, y and x in a cube, from a point near its middle that is no voxel's centre."""
    return [axis - size / 2 + 0.2 for axis in np.indices((size,) * 3)]


def phantom(bench: Bench, distance: Array, blur: float, noise: float) -> Path:
    """An object of contrast 100 where `distance` is negative."""
    clean = ndimage.gaussian_filter(100 * np.clip(0.5 - distance, 0, 1), blur)
    return bench.write("phantom.nii", (clean + np.random.default_rng(1).normal(0, noise, clean.shape)).astype("f"))


def shapes(bench: Bench) -> None:
    z, y, x = from_middle(64)
    radius = np.sqrt(x**2 + y**2 + z**2)
    distances = {
        "ball, radius 20": radius - 20,
        "ball, radius 5": radius - 5,
        "ball, radius 3": radius - 3,
        "cube, side 30": np.max(np.abs([x, y, z]), axis=0) - 15,
        "ring, 8 thick": np.hypot(np.hypot(x - 12, y) - 12, z) - 4,
        "bent tube, 4 thick": np.hypot(x - 6 * np.sin(z / 10), y) - 2,
    }
    kinds = [(0, 0), (1, 0), (1, 10), (1, 25), (0, 50)]

    def score(distance: Array, blur: float, noise: float) -> str:
        result = bench.segment(phantom(bench, distance, blur, noise), seed_flag([32] * 3))
        return f"{dice(result.mask, distance < 0):.2f}{'?' * result.warned}"

    headings = ["shape", *(f"blur {blur}, noise {noise}" for blur, noise in kinds)]
    rows = ([name, *(score(distance, *kind) for kind in kinds)] for name, distance in distances.items())
    table("Seed alone, on shapes of contrast 100", headings, rows)


def region(bench: Bench) -> None:
    spoilers: dict[str, Callable[[Array], Array]] = {
        "eroded by 2": lambda mask: ndimage.binary_erosion(mask, iterations=2),
        "dilated by 2": lambda mask: ndimage.binary_dilation(mask, iterations=2),
        "shifted by 2,2,2": lambda mask: ndimage.shift(mask, 2, order=0),
    }

    def before_and_after(case: Case, rough: Array) -> tuple[float, float]:
        init = bench.write("rough.nii", rough.astype(np.uint8), like=case.scan)
        refined = bench.segment(case.scan, "--model", "region", "--init", init).mask
        return dice(rough, case.truth), dice(refined, case.truth)

    for title, cases in [("Region", bench.cases), ("Region, on the other structures", list(other_structures(bench)))]:
        scores = np.array(
            [[before_and_after(case, spoil(case.truth)) for spoil in spoilers.values()] for case in cases]
        )
        named = [*zip((case.name for case in cases), scores, strict=True)] if cases is bench.cases else []
        rows = ([name, *(f"{a:.2f} to {b:.2f}" for a, b in row)] for name, row in [*named, ("mean", scores.mean(0))])
        table(title, ["structure", *spoilers], rows)
        before, after = scores.reshape(-1, 2).T
        print(f"\n{len(after)} masks: mean {before.mean():.3f} to {after.mean():.3f}; {sum(after < before)} got worse.")


def edge_on_balls(bench: Bench) -> None:
    radii = np.linalg.norm(from_middle(64), axis=0)

    def row(radius: int, blur: float, noise: int) -> tuple[object, ...]:
        result = bench.segment(phantom(bench, radii - radius, blur, noise), "--model", "edge", seed_flag([34, 32, 30]))
        return radius, f"{blur:g}", noise, f"{np.cbrt(result.report['voxels'] * 3 / 4 / np.pi) - radius:+.2f}"

    balls = [(8, 1, 10), (12, 1, 20), (16, 1.5, 10), (20, 1, 10), (20, 2, 10), (20, 2, 25), (20, 0, 0)]
    headings = ["radius", "blur", "noise", "error of the radius, voxels"]
    table("Edge, on balls of contrast 100", headings, itertools.starmap(row, balls))


def itk_contour(values: Array, seed: Point, sigma: float, scale: float, pull: float, steps: int) -> tuple[Array, float]:
    """SimpleITK's geodesic active contour from a ball of radius 3, and the seconds that its filters took."""
    offsets = [np.arange(size, dtype="f") - at for size, at in zip(values.shape, seed[::-1], strict=True)]
    ball = sitk.GetImageFromArray(np.sqrt(sum(offset**2 for offset in np.ix_(*offsets))) - 3)
    image = sitk.GetImageFromArray(values.astype("f"))
    started = time.perf_counter()
    gradient = sitk.GradientMagnitudeRecursiveGaussian(image, sigma) * (1 / scale)
    edges = sitk.Cast(sitk.BoundedReciprocal(sitk.Square(gradient)), sitk.sitkFloat32)
    phi = sitk.GeodesicActiveContourLevelSet(ball, edges, 0.002, 1.0, 0.5, pull, steps)
    return sitk.GetArrayFromImage(phi) < 0, time.perf_counter() - started


def edge_beside_itk(bench: Bench) -> None:
    case = bench.nucleus
    values, truth, seed = voxels(case.scan), case.truth, case.seeds[0]
    ours = min(
        (bench.segment(case.scan, "--model", "edge", seed_flag(seed)) for _ in range(5)), key=lambda r: r.seconds
    )

    # The search runs on a crop to save time, and its best settings then run on the whole scan.
    tight = ndimage.find_objects(truth.astype(np.uint8))[0]
    box = tuple(slice(max(part.start - 12, 0), part.stop + 12) for part in tight)
    in_box = [at - part.start for at, part in zip(seed, box[::-1], strict=True)]
    grid = list(itertools.product((1.5, 2.0, 2.5), (645, 968), (3.0, 4.0, 5.0), (500, 1000)))
    best = max(grid, key=lambda settings: dice(itk_contour(values[box], in_box, *settings)[0], truth[box]))
    mask, seconds = min((itk_contour(values, seed, *best) for _ in range(2)), key=lambda run: run[1])
    settings = "sigma {}, scale {}, advection {}, {} steps".format(*best)
    filtering = sum(ours.report["seconds"][part] for part in ("prepare", "upload", "evolve", "download"))
    rows = [
        ("`--model edge`, the whole command", dice(ours.mask, truth), ours.seconds),
        ("The same without reading and writing, as SimpleITK is timed", dice(ours.mask, truth), filtering),
        (f"SimpleITK's filters, best of {len(grid)} settings: {settings}", dice(mask, truth), seconds),
    ]
    shown = ((name, f"{score:.4f}", taken) for name, score, taken in rows)
    table(f"Edge, on the nucleus, with {bench.threads} threads", ["", "Dice", "seconds"], shown)
    print(f"\nisofront is {seconds / ours.seconds:.0f} times as fast, or {seconds / filtering:.0f} without the files.")


def labels(bench: Bench) -> None:
    case = bench.nucleus
    truths = {value: voxels(case.label) == value for value in np.unique(voxels(case.label))[1:].tolist()}

    def row(name: str, place: Callable[[Array, Array], Point], *flags: str) -> tuple[object, ...]:
        lines = (",".join(map(str, [*place(*depths(truth)), value])) for value, truth in truths.items())
        (bench.scratch / "seeds.csv").write_text("\n".join(["x,y,z,label", *lines]))
        mask = bench.segment(case.scan, "--seeds", bench.scratch / "seeds.csv", *flags).mask
        scores = [dice(mask == value, truth) for value, truth in truths.items()]
        found = f"{len(np.unique(mask)) - 1} of {len(truths)}"
        return name, f"`{' '.join(flags)}`" if flags else "none", found, float(np.median(scores)), min(scores)

    def deepest(points: Array, depth: Array) -> Point:
        return list(points[depth.argmax()])

    def near_edge(points: Array, depth: Array) -> Point:
        smoothed = blurred[tuple(points.T[::-1])]
        return list(np.random.default_rng(1).choice(points[(depth > 1.5) & (depth < 3) & (smoothed > 9500)]))

    blurred = ndimage.gaussian_filter(voxels(case.scan), 1)
    window = ("--lower", "9500", "--smooth", "1")
    rows = [
        row("deepest voxel", deepest, *window),
        row("2 voxels from the edge", near_edge, *window),
        row("deepest voxel", deepest),
        row("deepest voxel", deepest, "--model", "edge"),
    ]
    table("One seed in each nucleus", ["seed", "flags", "labels", "median Dice", "worst"], rows)


def main() -> None:
    all_parts = [tuned, seed_alone, other_clicks, held_out, shapes, region, edge_on_balls, edge_beside_itk, labels]
    parts = {part.__name__.replace("_", "-"): part for part in all_parts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    scans = arguments.data / "scans"
    cases = [
        Case(c["name"], scans / c["scan"], scans / c["label"], tuple(c["label_range"]), tuple(c["seeds"]), c["tuned"])
        for c in json.loads((arguments.data / "cases.json").read_text())
    ]
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(arguments.threads)
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:
            parts[name](Bench(arguments.binary.resolve(), cases, Path(scratch), arguments.threads))


if __name__ == "__main__":
    main()
