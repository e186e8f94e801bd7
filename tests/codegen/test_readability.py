"""The CUDA of the examples keeps the marks of text that was written for a reader."""

import re

import numpy as np
import pytest

from harness import EXAMPLES, emit

CASES = {
    "attention": "attention.tile -DD=128",
    "causal attention": "attention.tile -DD=128 -DCAUSAL=true",
    "attention for Ampere": "attention.tile -DD=128 --arch sm_80",
    "matmul": "matmul.tile",
    "matmul for Ampere": "matmul.tile --arch sm_80",
    "layer norm": "layer_norm.tile -DN=4096",
    "softmax over a cluster": "softmax.tile -DN=131072",
    "cumsum": "cumsum.tile -DN=16384",
    "sort": "algorithms/sort_rows.tile -DN=1024",
    "fp8 matmul": "fp8_matmul.tile",
    "top-p": "inference/top_p.tile -DV=32768",
    "argmax": "llama/llama.tile -k likeliest",
}
BLEMISHES = {
    "a name that says nothing": r"\b(t|value)\d*(\[\d+\];| =)",
    "a loop of one trip": r"for \(int \w+ = (0; \w+ < 1;|0; \w+ < (\d+); \w+ \+= \2\)|(\d+); \w+ <= \3;)",
    "a constant condition": r"\b(true|false) (&&|\|\||\?)",
    "arithmetic on a constant zero": r"[ (]0u? [*+] | [*+] 0u?[,;)]",
    "a copy to itself": r"\b(\w+)\[r\] = \1\[r\];",
    "needless parentheses": r"\[\([^()]*\)\]|\w\(\([^(),]*\)\)",
    "a wait that is not explained": r"\b(sync_\w+|\w*wait\w*|reserve_slot)(<.*>)?\(.*;$",
}


def cuda_of(case):
    file, *flags = CASES[case].split()
    return emit(EXAMPLES / file, "cuda", *flags)


def body_of(case):
    code = cuda_of(case)
    return code[code.index("__global__") :]


@pytest.mark.parametrize("case", CASES)
def test_the_kernel_has_no_blemish(case):
    code = "\n".join(line for line in body_of(case).splitlines() if not line.lstrip().startswith("//"))
    found = {
        what: match[0] for what, pattern in BLEMISHES.items() if (match := re.search(pattern, code, re.M))
    }
    assert not found


@pytest.mark.parametrize("case", CASES)
def test_the_opening_comment_points_at_the_kernel(case):
    code = cuda_of(case)
    line = int(re.search(r"The kernel starts at line (\d+)", code)[1])
    assert "__global__" in code.splitlines()[line - 1]
    assert all(
        heading in code[: code.index("The kernel starts")] for heading in ["Schedule", "Shared memory"]
    )


def test_a_rescaled_accumulator_is_not_copied():
    assert body_of("attention for Ampere").count("f32 acc") == 1


def test_attention_keeps_its_names_and_copies_no_accumulator():
    body = body_of("attention")
    assert body.count("f32 acc[") == 1
    assert body.count("const i32 h = ") == 2  # in the producer and in the consumers
    assert not re.search(r"\b(acc|scores|p|words|j|work)_?\d|\bi\d\b", body)


def test_a_hidden_variable_is_never_one_that_is_still_read(check):
    source = """
    kernel k(x: f32[256], n: i32) -> (y: f32[256]) grid 1 {
        let t = load(x, [0], [256]);
        var total = t * t;
        let kept = total + t;
        for i in 0..n {
            let t = total * 0.5;
            let (kept, old) = (t + kept, total);
            total = kept - old + t * t;
        }
        store(y, [0], total + kept);
    }"""
    check(source, np.arange(256, dtype=np.float32) % 3, 3)
