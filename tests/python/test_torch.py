"""The Python package on PyTorch tensors. Those on the CPU need PyTorch to be installed, and no GPU."""

import pytest

import tilec
from harness import EXAMPLES

SOURCE = """
kernel axpy(x: T[N], y: mut T[N], a: f32 = 2) grid cdiv(N, 256) {
    store(y, [bid(0)], (a * load(x, [bid(0)], [256]) + load(y, [bid(0)], [256])) as T);
}
kernel split(x: T[N], shift: i32, negate: bool = false) -> (low: T[N / 2], high: f32[N / 2]) grid N / 2 {
    store(low, [bid(0)], x[bid(0) + shift]);
    store(high, [bid(0)], where(negate, -1, 1) * x[N / 2 + bid(0)] as f32);
}
kernel positive(x: f32[N]) grid N { assert(x[bid(0)] > 0, "not positive"); }
"""
PLACES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def kernels():
    return tilec.compile(SOURCE)


@pytest.mark.parametrize("place", PLACES)
def test_strided_matmul(torch, place):
    a, b = torch.randint(-2, 3, (2, 136, 136), device=place).bfloat16()
    c = tilec.load(EXAMPLES / "matmul.tile").matmul(a.T, b[:, 8:])
    torch.testing.assert_close(c, (a.T.float() @ b[:, 8:].float()).bfloat16(), rtol=0, atol=0)


@pytest.mark.parametrize("place", PLACES)
def test_types(torch, place):
    transpose = tilec.load(EXAMPLES / "transpose.tile").transpose
    for dtype in torch.bool, torch.int64, torch.float8_e4m3fn:
        x = torch.arange(12, device=place).reshape(3, 4).float().to(dtype)
        y = transpose(x, T=dtype)
        assert (y.dtype, y.device) == (dtype, x.device)
        assert torch.equal(y.float(), x.float().T)


def test_other_devices_are_refused(torch, kernels):
    with pytest.raises(tilec.ArgumentError, match="x: the tensor is on meta"):
        kernels.positive(torch.ones(3, device="meta"))


@pytest.mark.parametrize("place", PLACES)
def test_custom_ops_under_torch_compile(torch, kernels, place):
    axpy = tilec.custom_op(f"test_{place}::axpy", kernels.axpy)
    split = tilec.custom_op(f"test_{place}::split", kernels.split)

    def model(x):
        low, high = split(x + 1, 1, negate=True)
        axpy(low, high)
        return high * 2

    compiled = torch.compile(model, fullgraph=True, backend="inductor" if place == "cuda" else "aot_eager")
    for half in 4, 6, 7:
        x = torch.arange(2.0 * half, device=place)
        assert torch.equal(compiled(x), 2 * (2 * (x[1 : half + 1] + 1) - (x[half:] + 1)))
    torch.library.opcheck(split, (x, 0))
    torch.library.opcheck(axpy, (x, x.clone(), 3.0))


@pytest.mark.gpu
def test_devices_must_agree(torch, kernels):
    with pytest.raises(tilec.ArgumentError, match="y is on the CPU, but x is on GPU 0"):
        kernels.axpy(torch.ones(3, device="cuda"), torch.ones(3))


@pytest.mark.gpu
def test_the_current_stream_is_used(torch, kernels):
    x, y = torch.zeros(2, 1000, device="cuda")
    kernels.axpy(x, y)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)  # on another stream, the kernel would see zeros
        x.fill_(1)
        kernels.axpy(x, y)
        assert y.tolist() == [2] * 1000


@pytest.mark.gpu
def test_first_launches_inside_a_graph(torch, kernels):
    x, y = torch.ones(2, 64, device="cuda", dtype=torch.float16)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernels.axpy(x, y)
        low, _ = kernels.split(y, 0)
    graph.replay()
    graph.replay()
    assert low.tolist() == [5] * 32


@pytest.mark.gpu
def test_synchronize_reports_an_assert(torch, kernels):
    x = torch.tensor([1.0, -1.0], device="cuda")
    kernels.positive(x)
    with pytest.raises(tilec.KernelAssertionError, match="not positive"):
        tilec.synchronize(x)
    assert x.sum().item() == 0


@pytest.mark.gpu
def test_tune_and_bench(torch):
    axpy = tilec.compile(SOURCE).axpy
    x, y = torch.ones(2, 1 << 20, device="cuda", dtype=torch.float64)
    assert axpy.tune(x, y, progress=lambda trial: False) is None
    trials = []
    winner = axpy.tune(x, y, progress=trials.append)
    assert winner.settings in [trial.settings for trial in trials]
    axpy.prepare(x, y)
    assert y.unique().tolist() == [1]
    timing = axpy.bench(x, y)
    assert timing.bytes == 3 * x.nbytes
    assert 0 < timing.seconds < 0.1
