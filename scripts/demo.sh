#!/bin/sh
# Takes examples/matmul.tile from source to a checked result, with the tilec in the folder given.
set -eu
build=$1

step() {
    printf '\n# %s\n' "$1"
    shift
    echo "\$ $*"
    "$@"
}

step 'The kernel' cat examples/matmul.tile
step 'What the compiler chooses for it' "$build/tilec" explain examples/matmul.tile
step 'Its CUDA C' "$build/tilec" compile examples/matmul.tile -o "$build/matmul.cu"
step 'Compiled by NVRTC' "$build/tilec" compile examples/matmul.tile --emit cubin -o "$build/matmul.cubin"
wc -c "$build/matmul.cu" "$build/matmul.cubin" | sed '$d'
step 'A run on random inputs, checked' "$build/tilec" run examples/matmul.tile -D M=500 -D N=520 -D K=264 --check
step 'Launched from C, and checked against three plain loops' "$build/examples/c/matmul"
