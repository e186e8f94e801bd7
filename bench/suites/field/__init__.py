"""Kernels from the field: examples written as a user would write them, beside their best peers.

A row's goal names the fastest peer that is known, so that an absent one never gives way to a weaker.
"""

from bench.suites.field import algorithms, attention, products

ROWS = [*attention.ROWS, *products.ROWS, *algorithms.ROWS]
