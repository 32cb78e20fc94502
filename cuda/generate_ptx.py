"""Compile evolvephi.cu to the PTX that isofront embeds; with --check, fail if that PTX is stale.

Needs no GPU and no toolkit: `pip install -r cuda/requirements.txt` brings NVRTC, whose output
is the same on every machine.
"""

import argparse
import ctypes
import sys
from importlib.metadata import distribution
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
# --fmad=false leaves only the fused multiply-adds that the rule asks for, as on the CPU.
OPTIONS = ["--std=c++17", "-arch=compute_70", "--fmad=false", "-default-device", f"-I{FOLDER}"]


def compile_ptx(source: Path, options: list[str]) -> bytes:
    library = distribution("nvidia-cuda-nvrtc-cu12").locate_file("nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
    nvrtc = ctypes.CDLL(str(library))
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    arguments = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    failed = nvrtc.nvrtcCompileProgram(program, len(options), arguments)

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value

    if failed:
        sys.exit(fetch("ProgramLog").decode())
    return fetch("PTX")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare instead of writing")
    check = parser.parse_args().check
    target = FOLDER / "evolvephi.ptx"
    ptx = compile_ptx(FOLDER / "evolvephi.cu", OPTIONS)
    if not check:
        target.write_bytes(ptx)
    elif target.read_bytes() != ptx:
        sys.exit("cuda/evolvephi.ptx is stale; run python3 cuda/generate_ptx.py")


if __name__ == "__main__":
    main()
