#!/usr/bin/env python3
"""Compiles kernels/*.cu to kernels/ptx/*.ptx with the pinned NVRTC. Needs no GPU."""

import argparse
import ctypes
import importlib.metadata
import sys
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "kernels"
# Volta and later. src/gpu/device.rs states the same floor to users.
OPTIONS = [b"--gpu-architecture=compute_70", b"--std=c++17", f"--include-path={KERNELS}".encode()]


def load_nvrtc() -> ctypes.CDLL:
    wheel = importlib.metadata.distribution("nvidia-cuda-nvrtc-cu12")
    folder = Path(str(wheel.locate_file("nvidia/cuda_nvrtc/lib")))
    for builtins in folder.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(folder / "libnvrtc.so.12"))


def read_output(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, kind: str) -> str:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{kind}")(program, text)
    return text.value.decode()


def compile_to_ptx(nvrtc: ctypes.CDLL, source: Path) -> str:
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, len(OPTIONS), (ctypes.c_char_p * len(OPTIONS))(*OPTIONS))
    log = read_output(nvrtc, program, "ProgramLog")
    if status != 0 or log.strip():
        sys.exit(f"{source.name} does not compile cleanly:\n{log}")
    return read_output(nvrtc, program, "PTX")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="kernel files without .cu (default: all)")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if any PTX is stale")
    arguments = parser.parse_args()
    nvrtc = load_nvrtc()
    for source in [KERNELS / f"{name}.cu" for name in arguments.names] or sorted(KERNELS.glob("*.cu")):
        ptx, target = compile_to_ptx(nvrtc, source), KERNELS / "ptx" / f"{source.stem}.ptx"
        if target.exists() and target.read_text() == ptx:
            continue
        if arguments.check:
            sys.exit(f"{target.name} is stale: run scripts/build_kernels.py")
        target.write_text(ptx)


if __name__ == "__main__":
    main()
