"""`--emit c` with ranges, several architectures, splits, and optional and rank-0 arrays."""

import pytest

from runtime.test_launchers import run_launcher as run

pytestmark = pytest.mark.no_asan


# Each output shows the width that ran.
WIDTHS = """
kernel widths(x: i64[N]) -> (y: i64[N]) const W = next_pow2(N) requires N != 7 grid 1 {
    assert(x[0] >= 0, "negative");
    store(y, [0], load(x, [0], [W]) + W);
}"""


def test_a_range_on_two_architectures(gpu, tmp_path):
    body = r"""
    m[0] = 0;
    for (int n = 2; n <= 10; n++) {
        m[64 + n - 1] = m[n - 1] = 0;
        const char *message = main_launch(&kernel, NULL, m, m + 64, n);
        cuStreamSynchronize(NULL);
        message ? puts(message) : printf("%d\n", (int)m[64 + n - 1]);
    }
    show(main_launch(&kernel, NULL, m + 1, m + 64, 4));
    show(main_failed_assertion(&kernel));
    m[0] = -1;
    show(main_launch(&kernel, NULL, m, m + 64, 9));
    cuStreamSynchronize(NULL);
    show(main_failed_assertion(&kernel));
    printf("%d\n", kernel.arch);
    """
    lines = run(WIDTHS, body, gpu, tmp_path, "-D N=3..9 --arch sm_80 --arch sm_90a")
    outside = "N must be from 3 to 9, the range that was compiled"
    assert lines[:5] + lines[6:9] == [outside, "4", "4", "8", "8", "8", "16", outside]
    assert "N != 7" in lines[5]
    assert "16-byte aligned" in lines[9]
    assert lines[10:12] == ["ok", "ok"]
    assert lines[12].endswith("main.tile:3: assertion failed: negative")
    if "TILEC_CUDA_DRIVER" in gpu:
        assert lines[13] == "90"
        older = run(
            WIDTHS, body, gpu | {"TILEC_SIM_ARCH": "86"}, tmp_path, "-D N=3..9 --arch sm_80 --arch sm_90a"
        )
        assert older == [*lines[:13], "80"]


def test_a_gpu_without_code(simulated, tmp_path):
    (line,) = run(WIDTHS, "(void)m;", simulated | {"TILEC_SIM_ARCH": "80"}, tmp_path, "-D N=4 --arch sm_90a")
    assert "cannot run code for sm_90a; compile for its architecture" in line


BIASED = """
kernel biased(x: i64[N], bias: i64[N] = none) -> (total: i64[] = 100) grid 1 {
    atomic_add(total, [], sum(load(x, [0], [4]) + load(bias, [0], [4])));
}"""


@pytest.mark.parametrize(
    ("flags", "biases", "expected"),
    [("", ["m + 2,", "NULL,"], ["110", "103"]), ("-D bias=false", [""], ["103"])],
    ids=["either", "absent"],
)
def test_optional_and_rank_0_arrays(flags, biases, expected, gpu, tmp_path):
    body = "m[0] = 1, m[1] = 2, m[2] = 3, m[3] = 4;" + "".join(
        f"""if (main_launch(&kernel, NULL, m, {bias} m + 8, 2) || cuStreamSynchronize(NULL)) return 1;
        printf("%d\\n", (int)m[8]);"""
        for bias in biases
    )
    assert run(BIASED, body, gpu, tmp_path, flags) == expected


MATMUL = """
kernel product(a: i8[M, K], b: i8[N, K]) -> (c: i32[M, N]) const TM in [16, 128], TN = 64, TK = 64
    grid cdiv(M, TM), cdiv(N, TN)
{
    var acc = zeros([TM, TN], i32);
    for k in 0..cdiv(K, TK) {
        acc = mma(load(a, [bid(0), k], [TM, TK]), transpose(load(b, [bid(1), k], [TN, TK])), acc);
    }
    store(c, [bid(0), bid(1)], acc);
}"""
# Rows of `a` have gaps, which on Blackwell calls for the repair of their tensor map.
CHECK_PRODUCTS = r"""
    enum { N = 64, K = 512, PITCH = K + 16 };
    int8_t *a = (int8_t *)m, *b = a + 1024 * PITCH;
    int32_t *c = (int32_t *)(b + N * K);
    for (int i = 0; i < 1024 * PITCH + N * K; i++)
        a[i] = (int8_t)(i * 7 % 11 - 5);
    for (int rows = 3; rows <= 300; rows *= 10) {
        show(main_launch(&kernel, NULL, a, PITCH, b, K, c, N, rows, K, N));
        int wrong = cuStreamSynchronize(NULL);
        for (int i = 0; i < rows * N; i++) {
            for (int k = 0; k < K; k++)
                c[i] -= a[i / N * PITCH + k] * b[i % N * K + k];
            wrong += c[i] != 0;
        }
        printf("%d wrong\n", wrong);
    }"""


@pytest.mark.parametrize("flags", ["-D M=1..300 -D N=64 -D K=512", "-D TM=128 --hint split=3"])
def test_products(flags, gpu, tmp_path):
    assert run(MATMUL, CHECK_PRODUCTS, gpu, tmp_path, flags) == ["ok", "0 wrong"] * 3
    assert "prepare_split(code" in (tmp_path / "main.c").read_text() or "split" not in flags


def test_small_strided_arrays_on_blackwell(simulated, tmp_path):
    flags = "-D TM=128 --hint copy=tma --arch sm_100"
    env = simulated | {"TILEC_SIM_ARCH": "100"}
    assert run(MATMUL, CHECK_PRODUCTS, env, tmp_path, flags) == ["ok", "0 wrong"] * 3


PADDED = """
kernel padded(a: i8[M, D]) -> (c: i32[16, 16]) const TD = next_pow2(D) grid 1 {
    let t = load(a, [0, 0], [16, TD]);
    store(c, [0, 0], t @ transpose(t));
}"""


def test_code_that_skips_padding_refuses_a_longer_axis(simulated, tmp_path):
    body = r"""
    for (int i = 0; i < 128; i++)
        ((int8_t *)m)[i] = 1;
    int32_t *c = (int32_t *)(m + 64);
    show(main_launch(&kernel, NULL, (int8_t *)m, 128, c, 16, 1, 96));
    cuStreamSynchronize(NULL);
    printf("%d\n", c[0]);
    show(main_launch(&kernel, NULL, (int8_t *)m, 128, c, 16, 1, 112));
    """
    lines = run(PADDED, body, simulated, tmp_path, "-D M=1..2 -D D=96")
    assert lines[:2] == ["ok", "96"]
    assert lines[2].startswith("a: i8[M, D] needs")
    assert "96" in lines[2]
