"""Damaged files of each format get exit 2 and a message, under a memory cap."""

import resource

import numpy as np
import pytest
from running import OBLIQUE, noise, run
from scan_files import FORMATS

CHECKSUMMED = [title for title in FORMATS if any(word in title for word in ("gzip", "zlib", "Deflate", "PNG"))]


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))


def refusal_after(damage, title, folder):
    """Damages the file, or the last slice of a folder, where nothing else would show that it is missing."""
    name, save = FORMATS[title]
    path = folder / name
    save(path, noise((6, 64, 64), "u2", 11), OBLIQUE)
    victim = max(path.iterdir()) if path.is_dir() else path.with_suffix(".img") if title == "NIfTI pair" else path
    victim.write_bytes(damage(victim.read_bytes()))
    message = run("info", path, code=2, env={"RAYON_NUM_THREADS": "2"}, preexec_fn=cap_memory, timeout=10).stderr
    assert victim.name in message
    return message


@pytest.mark.parametrize("title", FORMATS)
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.9])
def test_a_truncated_file_is_refused(title, kept, tmp_path):
    message = refusal_after(lambda whole: whole[: int(kept * len(whole))], title, tmp_path)
    assert any(cause in message for cause in ("cut short", "damaged", "empty"))


@pytest.mark.parametrize("title", CHECKSUMMED)
def test_one_flipped_bit_is_caught_where_there_is_a_checksum(title, tmp_path):
    def flip(whole):
        at = len(whole) * 4 // 7
        return whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]

    assert "damaged" in refusal_after(flip, title, tmp_path)


def test_damage_is_named_even_where_the_job_would_not_fit(tmp_path):
    name, save = FORMATS["NIfTI, gzip"]
    path = tmp_path / name
    save(path, np.broadcast_to(noise((1, 1, 512), "u2", 3), (300, 512, 512)), OBLIQUE)
    command = ["segment", path, "--seed", "9,9,9", "--lower", "0", "--threads", "2", "--device", "cpu"]
    limits = {"preexec_fn": cap_memory, "timeout": 10}
    assert "memory" in run(*command, "-o", tmp_path / "out", code=1, **limits).stderr
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut short" in run(*command, "-o", tmp_path / "out", code=2, **limits).stderr
    assert not (tmp_path / "out").exists()
