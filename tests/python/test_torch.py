"""The Python package on PyTorch tensors."""

import pytest

import tilec
from harness import EXAMPLES

pytestmark = pytest.mark.no_asan

SOURCE = """
kernel axpy(x: T[N], y: mut T[N], a: f32 = 2) grid cdiv(N, 256) {
    store(y, [bid(0)], (a * load(x, [bid(0)], [256]) + load(y, [bid(0)], [256])) as T);
}
kernel copy(x: T[N]) -> (y: T[N]) grid 1 { store(y, [0], load(x, [0], [64])); }
kernel positive(x: f32[N]) grid N { assert(x[bid(0)] > 0, "not positive"); }
"""


@pytest.fixture(scope="module")
def kernels():
    return tilec.compile(SOURCE)


def test_strided_matmul(torch, place):
    a, b = torch.randint(-2, 3, (2, 136, 136), device=place).bfloat16()
    c = tilec.load(EXAMPLES / "matmul.tile").matmul(a.T, b[:, 8:])
    torch.testing.assert_close(c, (a.T.float() @ b[:, 8:].float()).bfloat16(), rtol=0, atol=0)


def test_types(torch, place):
    transpose = tilec.load(EXAMPLES / "transpose.tile").transpose
    for dtype in torch.bool, torch.int64, torch.float8_e4m3fn:
        x = torch.arange(12, device=place).reshape(3, 4).float().to(dtype)
        y = transpose(x, T=dtype)
        assert (y.dtype, y.device) == (dtype, x.device)
        assert torch.equal(y.float(), x.float().T)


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
        copy = kernels.copy(y)
    graph.replay()
    graph.replay()
    assert copy.tolist() == [5] * 64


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
