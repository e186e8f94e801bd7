#!/bin/sh
# Says what the build, the tests or the linters lack, and installs it. The Makefile runs this as
#   setup.sh check|check-command|build|test|lint
# The first two only report, on the library and on the command.
# Tools and C libraries come from the system's packages, and all else goes to .tools/.
set -eu
goal=$1
apt_packages='' dnf_packages=''

# need WHAT DEBIAN_PACKAGE FEDORA_PACKAGE PROBE...
need() {
    what=$1 debian=$2 fedora=$3
    shift 3
    "$@" >/dev/null 2>&1 && return
    echo "missing: $what" >&2
    apt_packages="$apt_packages $debian" dnf_packages="$dnf_packages $fedora"
}

has_header() {
    echo "#if !__has_include(<$1>)
#error
#endif" | $CC -E -
}

has_python_header() {
    $PYTHON -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
}

find_missing_packages() {
    need 'a C compiler' gcc gcc $CC --version
    need flex flex flex command -v flex
    need bison bison bison command -v bison
    [ "$goal" = check ] || need 'Jansson, for the language server' libjansson-dev jansson-devel has_header jansson.h
    case $goal in test | lint)
        need 'a C++ compiler, for the simulator' g++ gcc-c++ command -v g++
        need cmocka libcmocka-dev libcmocka-devel has_header cmocka.h
        need CMake cmake cmake command -v cmake
        need pkg-config pkg-config pkgconf command -v pkg-config
        need "Python's headers" python3-dev python3-devel has_python_header
        ;;
    esac
    if [ "$goal" = lint ]; then
        need clang-format clang-format clang-tools-extra command -v clang-format
        need clang-tidy clang-tidy clang-tools-extra command -v clang-tidy
    fi
    if needs_python; then
        need "Python's venv" python3-venv python3 $PYTHON -c 'import ensurepip, venv'
    fi
}

needs_python() {
    [ "$goal" = test ] || [ "$goal" = lint ] || { [ "$goal" = build ] && [ -z "$CUDA_ROOT" ]; }
}

as_root() {
    echo "+ $*" >&2
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
    if command -v apt-get >/dev/null; then
        as_root apt-get -qq update || true # one broken source need not stop the others
        as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $apt_packages >/dev/null
    elif command -v dnf >/dev/null; then
        as_root dnf -qy install $dnf_packages
    else
        echo "error: install these with your package manager (the names are Debian's):$apt_packages" >&2
        exit 1
    fi
}

pip_install() {
    [ -x .tools/venv/bin/pip ] || $PYTHON -m venv .tools/venv
    .tools/venv/bin/pip install --quiet --disable-pip-version-check "$@"
}

install_cuda_wheels() {
    echo "missing: the CUDA Toolkit; installing NVIDIA's NVRTC and header wheels into .tools/" >&2
    pip_install --upgrade --target .tools/wheels 'nvidia-cuda-nvrtc==13.0.*' 'nvidia-cuda-runtime==13.0.*'
    # A CUDA 12 driver cannot load what NVRTC 13 compiles.
    if nvidia-smi 2>/dev/null | grep -q 'CUDA Version: 12'; then
        pip_install --upgrade --target .tools/wheels-12 nvidia-cuda-nvrtc-cu12
        cp .tools/wheels-12/nvidia/cuda_nvrtc/lib/libnvrtc* .tools/wheels/nvidia/cu13/lib
    fi
    ln -sfn wheels/nvidia/cu13 .tools/cuda
}

install_python_tools() {
    cmp -s scripts/requirements.txt .tools/venv/requirements.txt && return
    echo 'missing: the Python test tools; installing them into .tools/' >&2
    pip_install -r scripts/requirements.txt
    cp scripts/requirements.txt .tools/venv
}

# The oldest NVRTC that tilec supports, to test what it lacks.
install_oldest_nvrtc() {
    [ -d .tools/nvrtc-12.0 ] || [ "$(uname -m)" != x86_64 ] ||
        pip_install --no-deps --target .tools/nvrtc-12.0 nvidia-cuda-nvrtc-cu12==12.0.76
}

find_missing_packages
if [ "${goal%-command}" = check ]; then
    [ -n "$CUDA_ROOT" ] || echo 'missing: cuda.h and nvrtc.h; set CUDA_HOME if you have the CUDA Toolkit' >&2
    [ -z "$apt_packages" ] && [ -n "$CUDA_ROOT" ] && exit
    echo 'error: run `make demo` or `make test`, which install what is missing' >&2
    exit 1
fi
[ -z "$apt_packages" ] || install_packages
[ -n "$CUDA_ROOT" ] || install_cuda_wheels
[ "$goal" = build ] || install_python_tools
[ "$goal" != test ] || install_oldest_nvrtc
