"""Direct calls and custom operators under torch.compile and torch.export."""

import copy
import io
import sys

import pytest

import tilec
from harness import BUILD, real_environment, run_program

pytestmark = pytest.mark.no_asan

SOURCE = """
kernel axpy(x: T[N], y: mut T[N], a: f32 = 2) grid cdiv(N, 256) {
    store(y, [bid(0)], (a * load(x, [bid(0)], [256]) + load(y, [bid(0)], [256])) as T);
}
kernel split(x: T[N], shift: i32, negate: bool = false) -> (low: T[N / 2], high: f32[N / 2]) grid N / 2 {
    store(low, [bid(0)], x[bid(0) + shift]);
    store(high, [bid(0)], where(negate, -1, 1) * x[N / 2 + bid(0)] as f32);
}
kernel scale(x: f32[N], factor: f32, more: i32 = 0, bias: f32[N] = none) -> (y: U[N + more])
    const U = f32, POWER = 1, NEGATE = false
    grid cdiv(N + more, 64)
{
    let t = pow(load(x, [bid(0)], [64]), POWER) * factor + load(bias, [bid(0)], [64]);
    store(y, [bid(0)], where(NEGATE, -t, t) as U);
}
kernel count(x: f32[N]) -> (total: f32[], seen: i32[L]) grid 1 {
    store(total, [], sum(load(x, [0], [64])));
    store(seen, [0], arange(64) as i32);
}
kernel echo(x: f32[N], seed: u64) -> (y: u64[1]) grid 1 { store(y, [0], seed); }
kernel positive(x: f32[N]) grid N { assert(x[bid(0)] > 0, "not positive"); }
"""


@pytest.fixture(scope="module")
def kernels():
    return tilec.compile(SOURCE)


@pytest.fixture(params=["call", "custom_op"])
def wrap(request, op_name):
    """Gives a kernel as it is, or as an operator."""
    if request.param == "call":
        return lambda kernel: kernel
    return lambda kernel: tilec.custom_op(f"{op_name}_{kernel.name}", kernel)


@pytest.mark.parametrize("dynamic", [None, True])
def test_any_lengths_and_scalars_take_two_graphs(torch, kernels, wrap, compiled_with_count, dynamic):
    scale, split, axpy = wrap(kernels.scale), wrap(kernels.split), wrap(kernels.axpy)

    def model(x, factor, more):
        low, high = split(scale(x, factor, more), 1, negate=True)
        axpy(low, high, factor / 2)
        return high * 2

    compiled = compiled_with_count(model, dynamic=dynamic)
    for n in range(5, 17):
        args = torch.arange(float(n)), n / 4 + 0.125, 2 * n + 1
        assert torch.equal(compiled(*args), model(*args))
    assert len(compiled.graphs) <= (1 if dynamic else 2)


def test_sizes_that_depend_on_data(torch, kernels, wrap, compiled_with_count):
    scale, count = wrap(kernels.scale), wrap(kernels.count)

    def model(x, length):
        chosen = x[x > 0]
        return scale(chosen, 2.0, 1, chosen), *count(x, L=length.item())

    compiled = compiled_with_count(model)
    for n in range(10):
        x = torch.arange(10.0) - n
        scaled, total, seen = compiled(x, torch.tensor(n))
        assert scaled.tolist() == [*(3 * x[x > 0]).tolist(), 0]
        assert (total.shape, total.item(), seen.tolist()) == ((), x.sum().item(), list(range(n)))
    assert len(compiled.graphs) == 1


def test_constants_for_each_call(torch, kernels, wrap, compiled_with_count):
    scale = wrap(kernels.scale)

    def model(x, power):
        return scale(x, 1, POWER=power, U=torch.float64, NEGATE=True), scale(x, 1, U="i32")

    x = torch.tensor([2.0, 4.0])
    for function in model, compiled_with_count(model, dynamic=True):
        for power in 2, 3:
            wide, whole = function(x, power)
            torch.testing.assert_close(wide, -(x.double() ** power))
            torch.testing.assert_close(whole, x.int())


def test_kernels_derived_in_the_graph_and_passed_outputs(torch, kernels, compiled_with_count):
    def model(kernel, x, y):
        squares = kernel.with_constants(POWER=2).with_hints(warps=2).with_options(line_info=True)
        assert squares(x, 1, y=y) is y
        return kernels["count"](y, seen=torch.empty(2, dtype=torch.int32))[0] + kernel.with_hints()(x, 3)

    compiled, x, y = compiled_with_count(model), torch.tensor([2.0, 4.0]), torch.zeros(2)
    assert (compiled(kernels.scale, x, y).tolist(), y.tolist()) == ([26, 32], [4, 16])
    assert compiled(kernels.scale.with_constants(NEGATE=True), x, y).tolist() == [-26, -32]


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_call_from_a_frame_that_dynamo_skips(torch):
    scale = tilec.compile(SOURCE).scale

    @torch.compiler.disable(recursive=False)
    def skipped(x):
        return scale(x, 2)

    compiled = torch.compile(lambda x: skipped(x + 1), backend="eager")
    assert compiled(torch.ones(2)).tolist() == [4, 4]
    assert skipped(torch._neg_view(torch.ones(2))).tolist() == [-2, -2]


def test_the_largest_seeds(torch, kernels, wrap, compiled_with_count):
    echo, x = wrap(kernels.echo), torch.ones(1)
    compiled = compiled_with_count(lambda seed: echo(x, seed))
    for seed in 2**63 + 5, 7, 2**64 - 1, 2**40:
        assert echo(x, seed).item() == compiled(seed).item() == seed
    assert len(compiled.graphs) <= 2


def test_a_kernel_that_only_asserts_stays_in_the_graph(torch, kernels, wrap, compiled_with_count):
    positive = wrap(kernels.positive)
    compiled = compiled_with_count(lambda x: (positive(x - 1), x + 1)[1])
    with pytest.raises(tilec.KernelAssertionError):
        compiled(torch.ones(2))


def test_gradients(torch, kernels, op_name, compiled_with_count):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return kernels.scale(x, 1, POWER=2)

        @staticmethod
        def backward(ctx, grad):
            return grad * kernels.scale(*ctx.saved_tensors, 2)

    def remember(ctx, inputs, output):
        ctx.factor = inputs[1]

    scale = tilec.custom_op(op_name, kernels.scale)
    scale.register_autograd(lambda ctx, grad: (scale(grad, ctx.factor), None), setup_context=remember)
    compiled = compiled_with_count(lambda x, factor: scale(Square.apply(x), factor).sum(), dynamic=True)
    for n in 3, 4, 5:
        x = torch.arange(float(n), requires_grad=True)
        compiled(x, n + 0.5).backward()
        torch.testing.assert_close(x.grad, (2 * n + 1) * x.detach())
    assert len(compiled.graphs) == 1
    torch.library.opcheck(scale, (x, 3.0))

    with pytest.warns(tilec.GradientWarning):
        assert not compiled_with_count(lambda x: kernels.split(x, 0)[0])(x).requires_grad


def test_a_gradient_sees_the_constants(torch, kernels, op_name):
    def remember(ctx, inputs, keyword_only_inputs, output):
        ctx.constants = keyword_only_inputs

    scale = tilec.custom_op(op_name, kernels.scale)
    scale.register_autograd(lambda ctx, grad: (scale(grad, 1, **ctx.constants), None), setup_context=remember)
    x = torch.ones(2, requires_grad=True)
    scale(x, 1, NEGATE=True).sum().backward()
    assert x.grad.tolist() == [-1, -1]


def test_opcheck(torch, kernels, op_name, place):
    x = torch.arange(6.0, device=place)
    torch.library.opcheck(tilec.custom_op(f"{op_name}_split", kernels.split), (x, 0))
    torch.library.opcheck(tilec.custom_op(f"{op_name}_axpy", kernels.axpy), (x, x.clone(), 3.0))
    head = kernels.axpy._source.saved, kernels.axpy._description
    torch.library.opcheck(torch.ops.tilec.launch.default, (*head, "x y a", [x], [x.clone()], [], [3.0]))


LOAD_AND_RUN = """
import sys, torch, tilec
print(torch.export.load(sys.argv[1]).module()(torch.arange(6.0)).tolist())
"""


@pytest.mark.parametrize("strict", [False, True])
def test_export_with_dynamic_dimensions(torch, kernels, wrap, strict, tmp_path):
    scale, axpy = wrap(kernels.scale), wrap(kernels.axpy)

    class Model(torch.nn.Module):
        def forward(self, x):
            y = scale(x, 0.5, x.shape[0], POWER=2)
            axpy(x, y[: x.shape[0]])
            return y

    program = torch.export.export(
        Model(), (torch.ones(4),), dynamic_shapes=[{0: torch.export.Dim("n")}], strict=strict
    )
    torch.export.save(program, tmp_path / "model.pt2")
    for module in program.module(), torch.export.load(tmp_path / "model.pt2").run_decompositions().module():
        for n in 3, 70:
            assert torch.equal(module(torch.arange(float(n))), Model()(torch.arange(float(n))))
    if not strict and scale is kernels.scale:
        env = real_environment(PYTHONPATH=BUILD / "python")
        printed = run_program(sys.executable, "-c", LOAD_AND_RUN, tmp_path / "model.pt2", env=env).stdout
        assert printed == f"{Model()(torch.arange(6.0)).tolist()}\n"


def test_constants_may_have_any_name(torch, op_name):
    source = (
        "kernel k(x: f32[N]) -> (y: f32[1]) const None = 1, self = 2 grid 1 { store(y, [0], None + self); }"
    )
    assert tilec.custom_op(op_name, tilec.compile(source).k)(torch.ones(1), self=3).item() == 4


def test_a_saved_model(torch, kernels, op_name):
    model, saved = torch.nn.Linear(2, 2), io.BytesIO()
    model.kernel, model.operator = (
        kernels.scale.with_constants(POWER=2),
        tilec.custom_op(op_name, kernels.split),
    )
    torch.save(model, saved)
    saved.seek(0)
    loaded = torch.load(saved, weights_only=False)
    assert loaded.kernel(torch.tensor([2.0]), 1).tolist() == [4]
    assert loaded.operator is copy.deepcopy(model).operator is model.operator
    tilec.custom_op(op_name, kernels.axpy)
    saved.seek(0)
    with pytest.raises(ValueError, match="now stands for another kernel"):
        torch.load(saved, weights_only=False)


@pytest.mark.parametrize("mode", ["default", pytest.param("reduce-overhead", marks=pytest.mark.gpu)])
def test_inductor(torch, kernels, mode):
    def model(x, factor):
        y = kernels.scale(x, factor, 1)
        kernels.axpy(x, y[1:])
        return y

    device = "cpu" if mode == "default" else "cuda"
    compiled = torch.compile(model, fullgraph=True, mode=mode)
    # Inductor would build C++ for a float that varies, which takes longer than all the other tests.
    for n, factor in [(5, 0.5), (6, 0.5), (7, 0.5)] if device == "cpu" else [(5, i + 0.5) for i in range(7)]:
        x = torch.arange(float(n), device=device)
        assert torch.equal(compiled(x, factor), model(x, factor))
