"""Lays results out for the documentation."""

import re

from bench import cells
from bench.results import AS_WRITTEN, OURS, Result, Run
from bench.summaries import spread

# A marker says what stands between it and the next end marker.
_MARKED = re.compile(r"(<!-- bench: (.+?) -->\n).*?(<!-- /bench -->)", re.DOTALL)
# The peers that are this project's own work, and no library.
_OWN_PEERS = re.compile(r"\b(Triton|CUDA C)\b")
_NOT_MEASURED = "not measured in this run"

_HEADLINE_SPREADS = {
    "The matmul above on 24 shapes from real models, beside cuBLAS": "shapes/m*",
    "[Kernels from the field](docs/performance.md#kernels-from-the-field), beside the best peers": "field",
}
_HEADLINE_ROWS = {
    "The matmul above at 4096³": "gemm/untuned-4096",
    "Attention, D = 128, length 16384": "attention/d128-16384",
    "Softmax, bf16, 32768\N{MULTIPLICATION SIGN}4096": "memory/softmax-32768x4096",
    "Llama 1B, decoding at batch 1": "llama/decode-1b",
    "A launch from Python": "latency/python-launch",
    "The first call of attention, with a cold cache": "latency/first-call-attention",
}


def _table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (heads, *rows)]
    lines.insert(1, "|---" * len(heads) + "|")
    return "\n".join(lines)


def _peers(row: Result) -> str:
    return _OWN_PEERS.sub(r"\1†", cells.peers(row))


def _ours(row: Result) -> str:
    if not row.cost(OURS):
        return "failed"
    written = f"{cells.figure(row, AS_WRITTEN)} as written" if AS_WRITTEN in row.scores else ""
    return ", ".join(
        filter(None, (f"{cells.figure(row, OURS)} {row.unit}", row.scores[OURS].effort, written))
    )


def _rows_table(rows: list[Result]) -> str:
    body = [
        [f"`{row.name}`", _ours(row), _peers(row), cells.ratios(row), cells.targets(row), row.verdict]
        for row in rows
    ]
    return _table(["Row", "tilec", "Peers", "Speed", "Target", "Verdict"], body)


def _headline_table(run: Run) -> str:
    body = []
    for subject, pattern in _HEADLINE_SPREADS.items():
        found = spread(run.select(pattern))
        body.append(
            [subject, f"speed over the peer's: {cells.mean_and_least(found)}" if found else _NOT_MEASURED]
        )
    for subject, name in _HEADLINE_ROWS.items():
        row = run.find(name)
        body.append([subject, f"{_ours(row)}; {_peers(row)}" if row else _NOT_MEASURED])
    return _table(["Kernel", "tilec, and its peers"], body)


def _text_for(subject: str, run: Run) -> str:
    if subject == "machine":
        return run.machine
    if subject == "estimates":
        return cells.estimates(run)
    if subject == "headlines":
        return _headline_table(run)
    rows = run.select(*subject.split())
    return _rows_table(rows) if rows else f"These rows were {_NOT_MEASURED}."


def fill_page(page: str, run: Run) -> str:
    """Rewrites what stands between `<!-- bench: SUBJECT -->` and `<!-- /bench -->`.

    A subject is `machine`, `estimates`, `headlines`, or patterns of rows.
    """
    return _MARKED.sub(lambda marked: f"{marked[1]}{_text_for(marked[2], run)}\n{marked[3]}", page)
