"""Builds the wheel, leaving the C to the Makefile."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

BUILD = "build/wheel"
HEADER_WHEELS = ["nvidia-cuda-nvrtc==13.0.*", "nvidia-cuda-runtime==13.0.*"]


def has_cuda_headers() -> bool:
    return bool(subprocess.check_output(["make", "-s", "cuda-root"]).strip())


def cuda_wheel_folder() -> Path:
    package = importlib.util.find_spec("nvidia.cu13")
    folders = package.submodule_search_locations if package else None
    if not folders:
        raise FileNotFoundError(f"cuda.h is missing: set CUDA_HOME, or install {' and '.join(HEADER_WHEELS)}")
    return Path(next(iter(folders)))


class BuildWithMake(build_ext):
    def build_extension(self, ext: Extension) -> None:
        built = f"{BUILD}/python/tilec/_native.abi3.so"
        flags = f"CFLAGS=-O2 -s {os.environ.get('CFLAGS', '')}"
        settings = [f"BUILD={BUILD}", f"PYTHON={sys.executable}", flags, "NVRTC_RPATH="]
        if not has_cuda_headers():
            settings.append(f"CUDA_HOME={cuda_wheel_folder()}")
        subprocess.run(["make", "-s", f"-j{os.cpu_count() or 1}", *settings, built], check=True)
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(built, target)


setup(
    version=re.findall(r'#define TILEC_VERSION "(.*)"', Path("runtime/tilec.h").read_text())[0],
    ext_modules=[Extension("tilec._native", [], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithMake},
    setup_requires=[] if has_cuda_headers() else HEADER_WHEELS,
    options={"bdist_wheel": {"py_limited_api": "cp310"}, "build": {"build_base": f"{BUILD}/setuptools"}},
)
