"""What the tests share: running kernels on each kind of device, and running the project's programs."""

from harness.paths import BUILD, EXAMPLES, ROOT, example, example_file  # isort: skip (it puts tilec on the path)

from harness.devices import Device
from harness.mirror import SENTINEL, aligned
from harness.programs import emit, explain, real_environment, run_cli, run_program, simulator_environment
from tilec import Error as TilecError

__all__ = [
    "BUILD",
    "EXAMPLES",
    "ROOT",
    "SENTINEL",
    "Device",
    "TilecError",
    "aligned",
    "emit",
    "example",
    "example_file",
    "explain",
    "real_environment",
    "run_cli",
    "run_program",
    "simulator_environment",
]
