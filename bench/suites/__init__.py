"""Every row of the benchmark, in the order in which they are timed."""

from bench.suites import attention, field, gemm, latency, llama, memory, shapes, sweep

ROWS = [
    row for suite in (shapes, field, gemm, attention, memory, llama, sweep, latency) for row in suite.ROWS
]
MEANS = [*shapes.MEANS, gemm.MEAN]
