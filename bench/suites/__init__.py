"""Every row of the benchmark, in the order of the table."""

from bench.suites import attention, gemm, latency, llama, memory, sweep

ROWS = [*gemm.ROWS, *attention.ROWS, *memory.ROWS, *sweep.ROWS, *latency.ROWS, *llama.ROWS]
MEANS = [gemm.MEAN]
