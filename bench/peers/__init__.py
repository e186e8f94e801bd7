"""What tilec is measured against, where PyTorch has no single call for it.

Each Triton module offers functions that take a problem's arrays and return one launcher for each of a few
configurations, by name. The benchmark reports the fastest.
"""

from collections.abc import Callable

from torch import Tensor

Launchers = dict[str, Callable[[], Tensor]]
