"""Running isofront, and comparing what it reads with an array."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

BINARY = os.environ.get("ISOFRONT", Path(__file__).parents[2] / "target/debug/isofront")

# Rotated about two axes, with three different spacings.
OBLIQUE = np.eye(4)
OBLIQUE[:3, :3] = (
    np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    @ np.array([[1, 0, 0], [0, 0.96, -0.28], [0, 0.28, 0.96]])
    @ np.diag([0.75, 1.0, 1.5])
)
OBLIQUE[:3, 3] = [10, -20, 30]


def run(*arguments, code=0, **options):
    result = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    assert result.returncode == code, result.stderr
    return result


def info(path, *flags):
    return json.loads(run("info", path, "--json", *flags).stdout)


def refusal(path, *flags):
    return run("info", path, *flags, code=2).stderr


def noise(shape, dtype, bits=None):
    """Random values over the type's whole range, or that of `bits` bits, with a flat patch for run-length coders."""
    random, dtype = np.random.default_rng(1), np.dtype(dtype)
    if dtype.kind == "f":
        values = (random.standard_normal(shape) * 100).astype(dtype)
    else:
        bits = bits or 8 * dtype.itemsize
        least = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
        values = random.integers(least, least + 2**bits - 1, shape, dtype, endpoint=True)
    values.reshape(-1)[values.size // 3 : values.size // 2] = 1
    return values


def assert_reads_as(path, volume, *flags, within=0.0):
    """`volume` is indexed [z, y, x]. The mean and percentiles cover all voxels, and probes their places."""
    values = volume.astype(np.float64)
    tolerance = {"rtol": 1e-9, "atol": within}
    for fractions in [(0.1, 0.8, 0.3), (0.99, 0.99, 0.99), (0.6, 0.2, 0.9)]:
        z, y, x = (int(size * fraction) for size, fraction in zip(volume.shape, fractions, strict=True))
        facts = info(path, "--at", f"{x},{y},{z}", *flags)
        assert facts["shape"] == list(volume.shape[::-1])
        np.testing.assert_allclose(facts["value"], values[z, y, x], **tolerance)
    percentiles = np.percentile(values, [int(percent) for percent in facts["percentiles"]], method="inverted_cdf")
    np.testing.assert_allclose(
        [facts["min"], facts["max"], facts["mean"], *facts["percentiles"].values()],
        [values.min(), values.max(), values.mean(), *percentiles],
        **tolerance,
    )
    return facts
