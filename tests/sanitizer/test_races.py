"""The sanitizer reports accesses of two blocks that nothing orders, and only those."""

import itertools
import random
import time

import numpy as np
import pytest

LOCK = """kernel locked_sum(x: f32[M, 4]) -> (y: f32[4] = 0) scratch lock: i32[1] = 0 grid M {
    while atomic_cas(lock, [0], 0, 1) != 0 { }
    let total = load(y, [0], [4]);
    store(y, [0], total + load(x[bid(0)], [0], [4]));
    atomic_store(lock, [0], 0);
}"""

LAST_BLOCK = """kernel total(x: f32[M, 4]) -> (y: f32[1]) scratch parts: f32[M], done: i32[1] = 0 grid M {
    store(parts, [bid(0)], sum(load(x[bid(0)], [0], [4])));
    if atomic_add(done, [0], 1, order = acq_rel) == M - 1 {
        store(y, [0], sum(load(parts, [0], [next_pow2(1000)])));
        store(done, [0], 0);
    }
}"""

SHIFT = """kernel shift(x: f32[N]) -> (y: f32[N]) grid cdiv(N, 4) {
    let t = load(x, [bid(0)], [4]);
    store(y, [bid(0)], t);
}"""


def rows(count):
    return np.ones((count, 4), np.float32)


def test_a_race_names_both_lines_and_both_blocks(findings):
    source = """kernel k(y: mut i32[4, 8]) grid 1, 3 {
        if bid(1) == 0 { print(y[2, 5]); }
        if bid(1) == 2 { store(y, [1, 1], zeros([2, 4], i32)); }
    }"""
    assert findings(source, np.zeros((4, 8), np.int32)) == [
        "3: error: race: block (0, 2, 0) writes y[2, 5], which block (0, 0, 0) reads on line 2",
        "2: note: block (0, 0, 0) reads it here, and no release and acquire order the two",
    ]


def test_a_race_in_a_helper_names_both_calls(findings):
    source = """fn put(y) { store(y, [0], 1); }
        kernel k() -> (y: i32[1]) grid 2 {
            if bid(0) == 0 { put(y); }
            else { put(y); }
        }"""
    assert [line[:7] for line in findings(source)] == ["1: erro", "4: note", "1: note", "3: note"]


@pytest.mark.parametrize("source", [LOCK, LAST_BLOCK], ids=["lock", "counter"])
def test_locks_and_counters_are_not_reported(findings, source):
    assert findings(source, rows(1000)) == []


@pytest.mark.parametrize(
    ("source", "old", "new", "expected"),
    [
        (LOCK, "0, 1)", "0, 1, order = relaxed)", "3: error: race: block (1, 0, 0) reads y[0]"),
        (LOCK, "[0], 0);", "[0], 0, order = relaxed);", "3: error: race: block (1, 0, 0) reads y[0]"),
        (LOCK, "atomic_store", "store", "2: error: race: block (1, 0, 0) atomically writes lock[0]"),
        (LOCK, "0, 1)", "0, 1, scope = block)", "'scope = block' does not cover other blocks"),
        (LOCK, "[0], 0);", "[0], 0); print(y[3]);", "writes y[3], which block (0, 0, 0) reads on line 5"),
        (LAST_BLOCK, "acq_rel", "relaxed", "4: error: race: block (2, 0, 0) reads parts[0]"),
        (LAST_BLOCK, "acq_rel", "release", "4: error: race: block (2, 0, 0) reads parts[0]"),
        (LAST_BLOCK, "acq_rel", "acquire", "4: error: race: block (2, 0, 0) reads parts[0]"),
    ],
)
def test_broken_synchronization_is_reported(findings, source, old, new, expected):
    assert source.count(old) == 1
    assert expected in "\n".join(findings(source.replace(old, new), rows(3)))


def test_an_acquire_does_not_order_itself_after_the_store_that_sets_up_its_element(findings):
    source = """kernel k() scratch count: i32[1] grid 2 {
        if bid(0) == 0 { store(count, [0], 0); }
        atomic_add(count, [0], 1, order = acq_rel);
    }"""
    assert "race: block (1, 0, 0) atomically writes count[0]" in findings(source)[0]


def test_masked_and_outside_elements_are_not_touched(findings):
    source = """kernel k() -> (y: i64[6]) grid 2 {
        let i = arange(8);
        store(y, [0], i, mask = i % 2 == bid(0));
        scatter(y, [i + 6], i);
    }"""
    assert findings(source) == []
    assert "writes y[0]" in findings(source.replace("== bid(0)", "<= bid(0)"))[0]


def test_arguments_that_overlap_are_followed_by_address(findings):
    memory = np.zeros(17, np.float32)
    assert findings(SHIFT, memory, memory) == []
    assert findings(SHIFT, memory[0:16:2], memory[1:16:2]) == []
    assert findings(SHIFT, memory[:-1], memory[1:]) == [
        "2: error: race: block (1, 0, 0) reads x[4], which block (0, 0, 0) writes on line 3",
        "3: note: block (0, 0, 0) writes it here through 'y', which overlaps 'x', and no release and acquire "
        "order the two",
    ]
    assert "block (1, 0, 0) reads x[4]" in findings(SHIFT, memory[:8][::-1], memory[:8])[0]


def test_overlapping_elements_may_differ_in_width(findings):
    source = """kernel k(words: mut u32[2], bytes: mut u8[8], at: i32) grid 2 {
        if bid(0) == 0 { store(bytes, [at], 1); } else { store(words, [1], 1); }
    }"""
    words = np.zeros(2, np.uint32)
    assert [bool(findings(source, words, words.view(np.uint8), at)) for at in (3, 4, 7)] == [
        False,
        True,
        True,
    ]


@pytest.mark.no_asan
@pytest.mark.parametrize("source", [LOCK, LAST_BLOCK], ids=["lock", "counter"])
def test_a_large_grid_does_not_take_quadratic_time(findings, source):
    start = time.process_time()
    assert findings(source, rows(100_000)) == []
    assert time.process_time() - start < 5


# Each step of a random program is one of these, on the element `at`.
STEPS = {
    "read": "seen += x[at]",
    "write": "store(x, [at], 1)",
    "load": "seen += atomic_load(x, [at], order = relaxed)",
    "load acquire": "seen += atomic_load(x, [at])",
    "store": "atomic_store(x, [at], 1, order = relaxed)",
    "store release": "atomic_store(x, [at], 1)",
    "update": "atomic_add(x, [at], 1)",
    "update release": "atomic_add(x, [at], 1, order = release)",
    "update acquire release": "atomic_add(x, [at], 1, order = acq_rel)",
    "load acquire by a failed swap": "atomic_cas(x, [at], -1, 1)",
}
MACHINE = f"""kernel k(program: i32[B, S, 2], x: mut i32[4]) grid B {{
    var seen = 0 as i32;
    for step in 0..S {{
        let (code, at) = (program[bid(0), step, 0], program[bid(0), step, 1]);
        {" else ".join(f"if code == {code} {{ {text}; }}" for code, text in enumerate(STEPS.values()))}
    }}
}}"""


def has_race(program):
    """By the definition: each access keeps the set of all those that happen before it."""
    accesses, carried = [], {}
    for steps in program:
        before = set()
        for step, at in steps:
            kind = step.split()[0]
            writes, plain = kind in ("write", "store", "update"), kind in ("read", "write")
            for number, (other_at, other_writes, other_plain) in enumerate(accesses):
                if (
                    other_at == at
                    and (writes or other_writes)
                    and (plain or other_plain)
                    and number not in before
                ):
                    return True
            before.add(len(accesses))
            accesses.append((at, writes, plain))
            found = carried.get(at, set())
            if writes:
                carried[at] = (found if kind == "update" else set()) | (
                    before if "release" in step else set()
                )
            if "acquire" in step:
                before = before | found
    return False


def test_random_programs_race_exactly_when_the_definition_says(findings):
    rng, names, verdicts = random.Random(0), list(STEPS), []
    # Mostly flags are used atomically and data plainly, or nearly every program would race.
    weights = {
        (name, at): (8 if "acquire release" in name else 2) if at < 2 and name not in names[:2] else 0.3
        for name, at in itertools.product(names, range(4))
    } | {("read", 2): 4, ("write", 2): 2}
    for _ in range(400):
        program = [rng.choices(list(weights), list(weights.values()), k=4) for _ in range(4)]
        encoded = np.array([[(names.index(step), at) for step, at in steps] for steps in program], np.int32)
        verdicts.append(has_race(program))
        assert bool(findings(MACHINE, encoded, np.zeros(4, np.int32))) == verdicts[-1], program
    assert 100 < sum(verdicts) < 300
