"""Random kernels around big matrix products in loops, as it takes those to bring out warp
specialization, persistent grids and clusters."""

from random_kernels.expressions import MMA_DTYPES
from random_kernels.values import FLOATS, SMALL, Expr, accumulator, bits, cast, listed, within

_TIDY = 0.88


def pick_product_hints(draft):
    draft.pick_hints(stages=[1, 2, 3, 4], cluster=[1, 2, 2, 4], split=[1, 2, 3, 5])
    if draft.chance(0.2):
        draft.hints |= draft.pick(
            [{"warps": 4}, {"warps": 8}, {"copy": "ldgsts"}, {"copy": "tma"}, {"occupancy": 2}]
        )


def add_matrix(draft, dtype, lengths, names, **options):
    return draft.add_array(dtype, [lengths[name] for name in names], tuple(names), tidy=_TIDY, **options)


def _by_indices(draft, axes):
    """A box's index tiles and a mask that bounds it, as they would be written with pointers."""
    indices, tests = [], []
    for axis, (name, place, extent) in enumerate(axes):
        indices.append(f"({place} * {extent} + arange({extent})){['[:, none]', ''][axis]}")
        tests.append(f"{indices[-1]} {draft.pick([f'< {name}', f'< {name}', f'<= {name} - 9', '> 2'])}")
    return listed(indices), f", mask = {' && '.join(draft.rng.sample(tests, draft.pick([1, 2])))}"


def _paged_rows(draft, place, extent):
    """Rows in runs that a table of pages picks, some of them outside the array."""
    run, table = draft.pick([8, 16, 64]), draft.add_array("i32", [40])
    rows = f"({place} * {extent} + arange({extent}))"
    return f"gather({table.name}, [{rows} / {run}]) * {run} + {rows} % {run}"


def phases(draft, counter, first, last):
    """Opens the loop from `first` to `last`, in one piece or in several, and yields inside each."""
    form = draft.pick({"for": 14, "while": 2, "two loops": 2, "last apart": 2})
    if form == "while":
        draft.write(f"var {counter} = ({first}) as i64;")
        with draft.nested(f"while {counter} < {last}"):
            yield
            draft.write(f"{counter} += 1;")
        return
    middle = {"for": last, "two loops": f"minimum({first} + i + 1, {last})", "last apart": f"{last} - 1"}[
        form
    ]
    with draft.nested(f"for {counter} in {first}..{middle}"):
        yield
    if form == "two loops":
        with draft.nested(f"for {counter} in {middle}..{last}"):
            yield
    elif form == "last apart":
        with draft.nested(f"if {first} < {last}"):
            draft.write(f"let {counter} = {middle};")
            yield


def irregular_loop(draft, count):
    span = draft.pick(
        [f"0..minimum({count}, i + j)", f"j % 2..{count} by 2", f"{count} - 1..-1 by -1", f"0..{count}"]
    )
    is_reversed = draft.chance(0.2)
    with draft.nested(f"for back in 0..{count}" if is_reversed else f"for k in {span}"):
        if is_reversed:
            draft.write(f"let k = {count} - 1 - back;")
        yield
        if draft.chance(0.2):
            with draft.nested("if k == i + 1"):
                draft.write("break;")


def load_operand(draft, dtype, lengths, axes, batch=""):
    """Loads a tile of a new matrix, which may be stored transposed or in another type. `axes` holds an
    (extent's name, tile index, tile extent) for each axis."""
    flipped = draft.chance(0.4)
    names, places, tile = zip(*(reversed(axes) if flipped else axes), strict=True)
    stored = draft.pick(["f32", "i8", "f16"]) if draft.chance(0.12) else dtype
    view = add_matrix(draft, stored, lengths, [*batch, *names]).name + "[b]" * len(batch)
    if draft.chance(0.08):
        view += f"[{draft.pick([1, 8])}..{names[0]} - {draft.pick([0, 5])}]"
    text = f"load({view}, {listed(places)}, {listed(tile)}{', pad = 1' * draft.chance(0.04)})"
    if draft.chance(0.06):
        rows = f"({places[0]} * {tile[0]} + arange({tile[0]})) * 7 % ({names[0]} + 1)"
        text = f"gather({view}, [({rows})[:, none], {places[1]} * {tile[1]} + arange({tile[1]})])"
    elif draft.chance(0.06):
        rows = _paged_rows(draft, places[0], tile[0])
        text = f"gather({view}, [({rows})[:, none], {places[1]} * {tile[1]} + arange({tile[1]})])"
    elif draft.chance(0.1):
        indices, mask = _by_indices(draft, zip(names, places, tile, strict=True))
        text = draft.pick([f"gather({view}, {indices}{mask})", f"{text[:-1]}{mask})"])
    x = cast(Expr(text, stored, tile, SMALL), dtype)
    if dtype in FLOATS and draft.chance(0.08):
        x = Expr(f"maximum({x}, -1)", dtype, tile, SMALL)
    return f"transpose({x})" if flipped else x.text


def _write_gate(draft, acc, lengths, rows, columns, batch):
    """Two tiles that are loaded together, and a second result, which may take the place of one of them."""
    names, place = [*batch, rows[0], columns[0]], f"[{rows[1]}, {columns[1]}]"
    dtype, in_place = draft.pick([acc.dtype, "bf16"]), draft.chance(0.4)
    views = [
        add_matrix(draft, dtype, lengths, names, writable=writable).name + "[b]" * len(batch)
        for writable in [False, in_place] + [True] * (not in_place)
    ]
    gate, other = draft.fresh_name("g"), draft.fresh_name("u")
    for name, view in (gate, views[0]), (other, views[1]):
        tile = f"load({view}, {place}, {listed(acc.shape)})"
        draft.write(f"let {name} = clamp({tile}, -{SMALL}, {SMALL}) as {acc.dtype};")
    draft.write(f"store({views[-1]}, {place}, (maximum({acc}, {other}) + {gate}) as {dtype});")
    return f"{acc} * {gate} + {other}"


def _random_mask(draft, rows, columns):
    """Its counters run along either axis, from a start that may not be aligned."""
    slow, fast = draft.rng.sample([(rows, "[:, none]"), (columns, "")], 2)
    far, near = (f"({axis[1]} * {axis[2]} + arange({axis[2]})){view}" for axis, view in (slow, fast))
    return f"random(7, {far} * {draft.pick([fast[0][0], '1024'])} + {near} + {draft.pick([0, 0, -3])}) < 0.5"


def write_epilogue(draft, acc, lengths, rows, columns, batch=""):
    """Works on `acc` and stores it. `rows` and `columns` are as the axes of `load_operand`."""
    for _ in range(draft.pick({0: 4, 1: 2, 2: 2, 4: 1})):
        kind = draft.pick(["bias", "scale", "residual", "relu", "row sums", "gate", "dropout"])
        if kind == "gate":
            text, bound = _write_gate(draft, acc, lengths, rows, columns, batch), (acc.bound + 1) * SMALL
        elif kind == "row sums":
            text, bound = (
                f"{acc} + sum({within(acc, SMALL)}, axis = 1)[:, none]",
                acc.bound + SMALL * columns[2],
            )
        elif kind == "dropout":
            text, bound = f"where({_random_mask(draft, rows, columns)}, {acc}, 0)", acc.bound
        elif kind == "relu":
            text, bound = f"maximum({acc}, 0)", acc.bound
        else:
            axes = {"bias": [columns], "scale": [rows], "residual": [rows, columns]}[kind]
            names, places, tile = zip(*axes, strict=True)
            array = add_matrix(draft, draft.pick([acc.dtype, "bf16"]), lengths, names)
            other = f"load({array.name}, {listed(places)}, {listed(tile)}) as {acc.dtype}"
            text = f"{acc} * ({other})[:, none]" if kind == "scale" else f"{acc} + {other}"
            bound = (acc.bound + 1) * SMALL
        acc = draft.bind(Expr(text, acc.dtype, acc.shape, bound))
    dtype = draft.pick([acc.dtype, acc.dtype, "bf16", "f16", "f8e4m3", "i8"])
    text = f"{acc} as {dtype}"
    if draft.chance(0.15):
        rows, columns, text = columns, rows, f"transpose({text})"
    twice = "B" * draft.chance(0.15)
    output = add_matrix(draft, dtype, lengths, [*twice, *batch, rows[0], columns[0]], writable=True)
    view, place = output.name + "[0]" * len(twice) + "[b]" * len(batch), f"[{rows[1]}, {columns[1]}]"
    indices, mask = _by_indices(draft, [rows, columns])
    forms = {
        f"store({view}, {place}, {text});": 14,
        f"store({view}, [{rows[1]} - 1, {columns[1]}], {text});": 1,
        f"store({view}[3..{rows[0]} - 2], {place}, {text});": 2,
        f"store({view}, {place}, {text}{mask});": 1,
        f"scatter({view}, {indices}, {text}{mask});": 2,
    }
    if dtype == acc.dtype:
        forms[f"accumulate({view}, {place}, {text});"] = 5
    first = draft.pick(forms)
    draft.write(first)
    if twice:
        # Over the first store where that is sure to be this block's own, or else beside it.
        half = draft.pick([0, 1]) if f"{view}, {place}" in first else 1
        second = text.replace(f"{acc} as", f"maximum({acc}, 1) as")
        draft.write(f"store({output.name}[{half}]{'[b]' * len(batch)}, {place}, {second});")


def _maybe_skip_tile(draft, test):
    if draft.chance(0.08):
        with draft.nested(f"if {test}"):
            draft.write("continue;" if draft.depth > 1 else "return;")


def _write_product_loop(draft, dtype, lengths, tile, batch, is_busy):
    (tm, tn, tk), wide = tile, accumulator(dtype)
    rows, columns, inner = ("M", "i", tm), ("N", "j", tn), ("K", "k", tk)
    _maybe_skip_tile(draft, "(i + j) % 3 == 1")
    draft.write(f"var acc = {draft.pick(['zeros', 'zeros', 'ones'])}([{tm}, {tn}], {wide});")
    count = f"cdiv(K, {tk})"
    for _phase in irregular_loop(draft, count) if draft.chance(0.3) else phases(draft, "k", "0", count):
        for _ in range(draft.pick({1: 10, 2: 1})):
            a = load_operand(draft, dtype, lengths, [rows, inner], batch)
            b = load_operand(draft, dtype, lengths, [inner, columns], batch * draft.chance(0.7))
            forms = {
                f"acc = mma({a}, {b}, acc);": 10,
                f"acc += {a} @ {b};": 2,
                f"acc -= {a} @ {b};": 1,
                f"acc += {a} @ {b} - {a} @ {b};": 0.5,
                f"acc = mma({a}, {b}, -acc);": 1,
                f"acc += ({a} @ {b}) * ((k + arange({tm})[:, none]) % 3 - 1) as {wide};": 1,
                f"acc = fma({a} @ {b}, ((k + arange({tn})) % 3 - 1) as {wide}, acc);": 1,
            }
            draft.write(draft.pick(forms))
    acc = Expr("acc", wide, (tm, tn), 2 * SMALL**2 * (lengths["K"] + tk) + 1)
    if is_busy:  # division by a variable is exact, and as slow as an activation
        divisor = draft.add_scalar("i32", draft.pick([3, 7]))
        acc = draft.bind(Expr(f"((acc as i32) / {divisor}) as {wide}", wide, acc.shape, acc.bound))
    write_epilogue(draft, acc, lengths, rows, columns, batch)


def write_matmul(draft):
    dtype = draft.pick(MMA_DTYPES | {"f32": 0.3, "f64": 0.1, "u8": 0})
    tm, tn = (
        draft.pick({16: 1, 32: 1, 64: 3, 128: 5, 256: 1}),
        draft.pick({8: 0.5, 16: 1, 32: 1, 64: 3, 128: 4, 256: 2}),
    )
    if dtype in ("f32", "f64") or tm * tn > 128 * 256:
        tm, tn = min(tm, 64), min(tn, 64)
    tk = draft.pick([256, 512, 1024, 1024, 2048 if tm + tn <= 192 else 1024]) // bits(dtype)
    lengths = {
        "M": draft.pick_length(tm, 4),
        "N": draft.pick_length(tn, 2),
        "K": draft.pick_length(tk, 6),
        "B": 2,
    }
    # It takes several blocks for each multiprocessor, and a long epilogue, for two teams to take turns.
    is_busy = tm * tn <= 128 * 128 and draft.chance(0.3)
    lengths["M"] += 6 * tm * is_busy
    batch = "B" * draft.chance(0.15)
    pick_product_hints(draft)
    if batch or draft.chance(0.85):
        axes = draft.rng.sample([("i", f"cdiv(M, {tm})"), ("j", f"cdiv(N, {tn})")], 2) + [("b", "B")] * len(
            batch
        )
        draft.grid = ", ".join(count for _, count in axes)
        for axis, (name, _) in enumerate(axes):
            draft.write(f"let {name} = bid({axis});")
        _write_product_loop(draft, dtype, lengths, (tm, tn, tk), batch, is_busy)
        return
    draft.grid = draft.pick(["2", "3", "sm_count()"])
    with draft.nested(f"for t in bid(0)..cdiv(M, {tm}) * cdiv(N, {tn}) by num_blocks(0)"):
        draft.write(f"let (i, j) = (t / cdiv(N, {tn}), t % cdiv(N, {tn}));")
        _write_product_loop(draft, dtype, lengths, (tm, tn, tk), batch, is_busy)


def write_attention(draft):
    """Attention with a ramp for the exponential, and a sign change for the decay, which keep it exact."""
    dtype = draft.pick({"f16": 4, "bf16": 4, "f8e4m3": 1, "tf32": 0.5})
    tm, tn, td = (
        draft.pick([16, 64, 64, 128, 128, 128]),
        draft.pick([32, 64, 128]),
        draft.pick([32, 64, 64, 128]),
    )
    lengths = {
        "S": draft.pick_length(tm, 3),
        "L": draft.pick_length(tn, 5),
        "D": draft.pick_length(td, 1),
        "B": 2,
    }
    rows, keys, depth = ("S", "i", tm), ("L", "j", tn), ("D", "0", td)
    pick_product_hints(draft)
    draft.grid = f"cdiv(S, {tm}), B"
    draft.write("let (i, b) = (bid(0), bid(1));")
    _maybe_skip_tile(draft, "i == b")
    draft.write(f"let rows = (i * {tm} + arange({tm}) + {draft.pick(['0', 'L - S'])})[:, none];")
    draft.write(f"let queries = {load_operand(draft, dtype, lengths, [rows, depth], 'B')};")
    draft.write(f"var (peak, total) = (full([{tm}], -2000, f32), zeros([{tm}], f32));")
    draft.write(f"var acc = zeros([{tm}, {td}], f32);")
    last = draft.pick([f"cdiv(L, {tn})", f"cdiv(minimum(L, (i + 1) * {tm}), {tn})"])
    for _phase in phases(draft, "j", draft.pick(["0", "0", "0", "i / 2"]), last):
        draft.write(f"let cols = j * {tn} + arange({tn});")
        draft.write(f"var scores = queries @ {load_operand(draft, dtype, lengths, [depth, keys], 'B')};")
        window = draft.add_scalar(draft.pick(["i32", "i64"]), draft.pick([5, 70, 200]))
        for mask in draft.rng.sample(
            ["cols < L", "cols <= rows", f"rows - cols < {window}"], draft.rng.randint(0, 2)
        ):
            draft.write(f"scores = where({mask}, scores, -inf);")
        draft.write("let new_peak = maximum(peak, max(scores, axis = 1));")
        draft.write(f"let p = floor(maximum(scores - new_peak[:, none] + {16 * SMALL}, 0) * 0.0625);")
        draft.write("let decay = where(new_peak > peak, -1 as f32, 1);")
        draft.write("total = total * decay + sum(p, axis = 1);")
        values = load_operand(draft, dtype, lengths, [keys, depth], "B")
        draft.write(
            f"acc = mma(p as {dtype}, {values}, {draft.pick(['acc * decay[:, none]'] * 3 + ['acc'])});"
        )
        draft.write("peak = new_peak;")
    acc = Expr("acc + total[:, none]", "f32", (tm, td), SMALL * (SMALL + 1) * (lengths["L"] + tn))
    write_epilogue(draft, draft.bind(acc), lengths, rows, depth, "B")
