"""Checks many expressions with one kernel, since compiling takes far longer than running."""

import numpy as np

from oracle import describe_mismatch, differing_bits, differing_values, name_of


def _kernel(inputs, outputs, grid, place, prelude):
    """`place(array)` gives the extents of a parameter, and the index and shape of its tile."""
    parameters = ", ".join(f"{name}_in: {name_of(x)}{place(x)[0]}" for name, x in inputs.items())
    results = ", ".join(f"out{i}: {name_of(x)}{place(x)[0]}" for i, x in enumerate(outputs.values()))
    lines = [f"let {name} = load({name}_in, {place(x)[1]}, {place(x)[2]});" for name, x in inputs.items()]
    for i, (expression, x) in enumerate(outputs.items()):
        lines.append(f"let value{i} = {expression};")
        lines.append(f'static_assert(typeof(value{i}) == {name_of(x)}, "should be {name_of(x)}");')
        lines.append(f"store(out{i}, {place(x)[1]}, value{i});")
    return (
        f"{prelude}\nkernel check({parameters}) -> ({results})\n    grid {grid}\n{{\n    "
        + "\n    ".join(lines)
        + "\n}"
    )


def _run(device, source, inputs, expressions, hints=None):
    results = device.run(source, *inputs.values(), hints=hints)
    return dict(zip(expressions, results if isinstance(results, tuple) else [results], strict=True))


def evaluate_elementwise(device, outputs, prelude="", tile=256, **inputs):
    """Evaluates each key of `outputs` on vectors, into an array of its value's type."""
    source = _kernel(inputs, outputs, f"cdiv(N, {tile})", lambda _: ("[N]", "[bid(0)]", f"[{tile}]"), prelude)
    return _run(device, source, inputs, outputs)


def assert_all_match(actual, expected, compare, **inputs):
    problems = []
    for expression, wanted in expected.items():
        wrong = compare(actual[expression], wanted)
        if wrong.any():
            problems.append(f"{expression}: {describe_mismatch(wrong, actual[expression], wanted, **inputs)}")
    assert not problems, "\n".join(problems)


def check_elementwise(device, expected, tile=256, **inputs):
    """Each key of `expected` must give exactly the bits of its value."""
    assert_all_match(
        evaluate_elementwise(device, expected, tile=tile, **inputs), expected, differing_bits, **inputs
    )


def check_tiles(device, expected, prelude="", hints=None, compare=differing_values, **inputs):
    """Each input is one tile, and each key of `expected` must give its value."""
    expected = {expression: np.atleast_1d(value) for expression, value in expected.items()}
    source = _kernel(inputs, expected, 1, lambda x: (list(x.shape), [0] * x.ndim, list(x.shape)), prelude)
    assert_all_match(_run(device, source, inputs, expected, hints), expected, compare)
