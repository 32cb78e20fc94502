"""Time isofront, and the peers that are installed, and print Markdown tables. docs/benchmarks.md holds a run.

pip install -r benches/requirements.txt
python3 benches/run.py
"""

import argparse
import json
import mmap
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import peers
from inputs import BRAINS, SHAPES, Job, load, save

ROOT = Path(__file__).resolve().parent.parent
JOBS = {job.name: job for job in BRAINS + SHAPES}
Rows = Iterator[list[object]]


@dataclass(frozen=True)
class Run:
    seconds: float
    report: dict[str, Any]


@dataclass
class Bench:
    options: argparse.Namespace
    work: Path
    devices: list[str]

    def segment(self, job: Job, flags: list[str]) -> Run:
        """The median of several whole commands, after one that warms the caches. A slow one is timed once."""

        def once() -> Run:
            shutil.rmtree(self.work / "out", ignore_errors=True)
            command = [self.options.binary, "segment", job.scan(self.work), *flags, "-o", self.work / "out"]
            started = time.perf_counter()
            ended = subprocess.run(command, capture_output=True, text=True, check=False)
            if ended.returncode not in (0, 3):
                raise RuntimeError(ended.stderr)
            return Run(time.perf_counter() - started, json.loads((self.work / "out/report.json").read_text()))

        runs = [once()]
        if runs[0].seconds < 4:
            runs = [once() for _ in range(self.options.repeats)]
        middle = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
        for part in middle.report["seconds"]:
            middle.report["seconds"][part] = statistics.median(run.report["seconds"][part] for run in runs)
        return middle

    def dice(self, job: Job) -> str:
        return f"{job.dice(load(self.work / 'out/mask.nii.gz'), self.work):.3f}"

    def jobs(self) -> Rows:
        yield ["job", "device", "whole command, s", "read, s", "evolve, ms", "steps", "Dice", "host peak", "GPU used"]
        for job in (JOBS[name] for name in self.options.jobs):
            for device in self.devices:
                run = self.segment(job, [*job.flags(), "--device", device])
                seconds, memory = run.report["seconds"], run.report["memory"]
                host = f"{memory['host_peak_bytes'] / 1e6:.0f} of {memory['planned_host_bytes'] / 1e6:.0f} MB"
                free = memory.get("device_free_bytes")
                gpu = (
                    free
                    and f"{(free['before'] - free['allocated']) / 1e6:.0f} of {memory['planned_device_bytes'] / 1e6:.0f} MB"
                )
                times = [f"{run.seconds:.3f}", f"{seconds['read']:.3f}", f"{seconds['evolve'] * 1e3:.1f}"]
                yield [job.name, device, *times, run.report["iterations"], self.dice(job), host, gpu or ""]

    def peers(self) -> Rows:
        yield ["job", "tool", "file to file, s", "steps", "Dice", "times isofront's"]
        chosen = {name: peer for name, peer in peers.installed().items() if name.split()[0] not in self.options.skip}
        for job in (JOBS[name] for name in self.options.peer_jobs):
            own = {}
            for device in self.devices:
                run = own[device] = self.segment(job, [*job.flags(), "--device", device])
                yield [
                    job.name,
                    f"isofront, {device}",
                    f"{run.seconds:.3f}",
                    run.report["iterations"],
                    self.dice(job),
                    "",
                ]
            for name, peer in chosen.items():
                device = "cuda" if name.startswith("cuCIM") else "cpu"
                if device not in own:
                    continue
                arguments = (job, job.scan(self.work), self.work / "peer.nii.gz")
                if device == "cuda":
                    peer(*arguments, time.perf_counter() + 1)  # compiles its kernels
                started = time.perf_counter()
                result = peer(*arguments, started + self.options.peer_seconds)
                seconds = time.perf_counter() - started
                steps = f"{result.steps}{'' if result.settled else ', cut off'}"
                dice = f"{job.dice(result.mask, self.work):.3f}"
                yield [
                    job.name,
                    f"{name}, {device}",
                    f"{seconds:.1f}",
                    steps,
                    dice,
                    f"{seconds / own[device].seconds:.0f}",
                ]

    def threads(self) -> Rows:
        yield ["x2, threads", "evolve, s", "times one thread's speed"]
        job, cores, alone = JOBS["x2"], len(os.sched_getaffinity(0)), 0.0
        for count in sorted({1, min(4, cores), cores}):
            evolve = self.segment(job, [*job.flags(), "--device", "cpu", "--threads", str(count)]).report["seconds"][
                "evolve"
            ]
            alone = alone or evolve
            yield [count, f"{evolve:.2f}", f"{alone / evolve:.1f}"]

    def crossover(self) -> Rows:
        """Where `--device auto` should change over: the brain job on boxes of more and more voxels."""
        yield ["threads", "million voxels for each", *(f"{device}, s" for device in self.devices)]
        for name, box, threads in (
            ("x1", "40:119,80:159,60:139", 2),
            ("x1", "30:129,60:179,50:149", 2),
            ("x1", "", 2),
            ("x1", "", 8),
            ("x1", "", 16),
            ("x2", "60:259,120:359,100:299", 16),
            ("x2", "", 16),
        ):
            job = JOBS[name]
            flags = [*job.flags(), "--threads", str(threads), *(["--box", box] if box else [])]
            runs = [self.segment(job, [*flags, "--device", device]) for device in self.devices]
            ends = runs[0].report["parameters"]["box"] or [(1, size) for size in runs[0].report["scan"]["shape"]]
            voxels = np.prod([last - first + 1 for first, last in ends])
            yield [threads, f"{voxels / threads / 1e6:.2f}", *(f"{run.seconds:.3f}" for run in runs)]

    def features(self) -> Rows:
        yield ["feature", "scan", *(f"{device}, s" for device in self.devices), "Dice"]
        for job in (JOBS[name] for name in self.options.feature_jobs):
            for feature, flags in self.feature_flags(job).items():
                runs = [self.segment(job, [*flags, "--device", device]) for device in self.devices]
                yield [feature, job.name, *(f"{run.seconds:.3f}" for run in runs), self.dice(job)]

    def feature_flags(self, job: Job) -> dict[str, list[str]]:
        shape = load(job.scan(self.work)).shape
        truth = np.unpackbits(np.load(self.work / f"{job.name}_truth.npy"), count=int(np.prod(shape))).reshape(shape)
        rough, barrier, seeds = (
            self.work / f"{job.name}_{name}" for name in ("rough.nii.gz", "barrier.nii.gz", "seeds.csv")
        )
        if not barrier.exists():
            save(np.roll(truth, 2, axis=2), rough, like=job.scan(self.work))
            save(np.roll(truth, shape[0] // 2, axis=0) & ~truth, barrier, like=job.scan(self.work))
        x, y, z = job.seed
        seeds.write_text(f"x,y,z,label\n{x},{y},{z},1\n{x + 2},{y + 8},{z},2\n")
        box = ",".join(
            f"{used[0]}:{used[-1]}"
            for used in (np.flatnonzero(truth.any(axis=others)) for others in ((0, 1), (0, 2), (1, 2)))
        )
        window = job.flags()
        return {
            "window": window,
            "seed alone": job.seed_flags(),
            "`--model region`": ["--model", "region", "--init", str(rough)],
            "`--model edge`": ["--model", "edge", *job.seed_flags()],
            "two labels": ["--seeds", str(seeds), *window[2:]],
            "`--exclude`": [*window, "--exclude", str(barrier)],
            "`--box`": [*window, "--box", box],
            "`--max-distance 60`": [*window, "--max-distance", "60"],
            "`--max-volume`, unreached": [*window, "--max-volume", str(truth.sum() * 1.5e-3)],
            "`--open 2`": [*window, "--open", "2"],
            "`--fill-holes`": [*window, "--fill-holes"],
            "surface": [*window, "--save", "mask,slices,overview,surface"],
        }

    def batch(self) -> Rows:
        yield [
            "x1 rows",
            "device",
            "scans a second",
            "host memory in each quarter, MB",
            "GPU free after the 10th; the last, MB",
        ]
        job, folder, manifest = JOBS["x1"], self.work / "study", self.work / "study.csv"
        for device in self.devices:
            count = 200 if device == "cuda" else 32
            manifest.write_text("id,scan\n" + "".join(f"s{row},{job.scan(self.work)}\n" for row in range(count)))
            shutil.rmtree(folder, ignore_errors=True)
            flags = [*job.flags(), "--save", "mask,overview", "--device", device]
            started = time.perf_counter()
            command, resident = [self.options.binary, "batch", manifest, "-o", folder, *flags], []
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as batch:
                while batch.poll() is None:
                    resident.append(int(Path(f"/proc/{batch.pid}/statm").read_text().split()[1]) * mmap.PAGESIZE)
                    time.sleep(0.01)
            assert batch.returncode == 0
            rate = count / (time.perf_counter() - started)
            ended = sorted(folder.glob("*/report.json"), key=lambda report: report.stat().st_mtime_ns)
            memories = [json.loads(ended[row].read_text())["memory"] for row in (9, -1)]
            host = "; ".join(f"{np.median(part) / 1e6:.0f}" for part in np.array_split(resident, 4))
            gpu = "; ".join(
                f"{memory['device_free_bytes']['released'] / 1e6:.0f}" for memory in memories if device == "cuda"
            )
            yield [count, device, f"{rate:.1f}", host, gpu]


def print_table(rows: Rows) -> None:
    for index, row in enumerate(rows):
        print(f"| {' | '.join(map(str, row))} |" + ("" if index else "\n" + "|---" * len(row) + "|"), flush=True)


def build(*target: str) -> Path:
    command = ["cargo", "build", "--release", "--message-format", "json", *target]
    lines = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    built = (json.loads(line) for line in lines)
    return next(
        Path(made["executable"]) for made in built if made.get("executable") and made["target"]["name"] == target[-1]
    )


def main() -> None:
    def library() -> None:
        scans = [job.scan(bench.work) for job in BRAINS if job.name in options.jobs]
        subprocess.run([options.library or build("--bench", "library"), *scans], check=True)

    def reading() -> None:
        import read  # needs every reader that it compares with

        print(read.table(options.binary, bench.work))

    def table(name: str) -> Callable[[], None]:
        return lambda: print_table(getattr(bench, name)())

    sections = {name: table(name) for name in ("jobs", "peers", "threads", "crossover", "features", "batch")}
    sections |= {"library": library, "reading": reading}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections), help="the tables to make")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--peer-jobs", nargs="+", choices=JOBS, default=["x1"])
    parser.add_argument("--feature-jobs", nargs="+", choices=JOBS, default=["x1", "x2"])
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER", help="such as SimpleITK")
    parser.add_argument("--peer-seconds", type=float, default=600, help="when to cut morphological snakes off")
    parser.add_argument("--devices", nargs="+", choices=["cuda", "cpu"], help="by default both, if there is a GPU")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--work", type=Path, default=ROOT / "target/benchmark", help="where the inputs are kept")
    parser.add_argument("--binary", type=Path, help="by default, cargo builds it")
    parser.add_argument("--library", type=Path, help="likewise, benches/library.rs")
    options = parser.parse_args()
    options.binary = options.binary or build("--bin", "isofront")
    options.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        options, options.work.resolve(), options.devices or (["cuda", "cpu"] if shutil.which("nvidia-smi") else ["cpu"])
    )
    for name in options.only:
        print(f"\n## {name}\n", flush=True)
        sections[name]()


if __name__ == "__main__":
    main()
