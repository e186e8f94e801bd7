"""PyTorch is imported only by the tests that use it, since that takes seconds."""

import itertools

import pytest

_numbers = itertools.count()


@pytest.fixture(scope="session")
def torch():
    import torch

    return torch


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    """Each of PyTorch's devices."""
    return request.param


@pytest.fixture
def op_name():
    """A name that no operator has had."""
    return f"tests::op{next(_numbers)}"


@pytest.fixture
def compiled_with_count(torch):
    """torch.compile with no graph breaks. The result's `graphs` lists what has been compiled."""

    def compile(function, **options):
        graphs, aot_eager = [], torch._dynamo.lookup_backend("aot_eager")

        def backend(graph, inputs):
            result = aot_eager(graph, inputs)
            graphs.append(graph)
            return result

        compiled = torch.compile(function, backend=backend, fullgraph=True, **options)
        compiled.graphs = graphs
        return compiled

    torch.compiler.reset()
    return compile
