"""Fixtures and markers for every test, and the choice between the simulator and a real GPU.

The library opens one CUDA driver in a process. Without --gpu that is the simulator, and tests that need a GPU
are skipped. With --gpu it is the real one, and only those tests run.
"""

import os
import shutil
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path

import pytest

from harness import devices, memory, paths, programs, skips
from oracle import assert_equal

MARKERS = [
    "devices(*kinds): run only on these of 'cpu', 'sim' and 'cuda'",
    "sim_every(n): run one in n of this test's cases on each target of the simulator, and at least one",
    "no_asan: left out under ASan, as it measures time or memory, or mostly runs other tools",
    "gpu: needs a real GPU",
    "sanitize: also runs under compute-sanitizer",
]
_SCRATCH = pytest.StashKey[Path]()
_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run the tests that need a GPU, and no others")
    parser.addoption("--asan", action="store_true", help="the build is under ASan: leave out what is slow")
    parser.addoption("--share", default="1/1", metavar="K/N", help="run only the Kth of every N tests")
    parser.addoption("--update-golden", action="store_true", help="rewrite the golden files")


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    # Workers share the folder of the process that started them, and with it one cache.
    if not hasattr(config, "workerinput"):
        config.stash[_SCRATCH] = Path(tempfile.mkdtemp(prefix="tilec-tests-"))
        os.environ["TILEC_TEST_SCRATCH"] = str(config.stash[_SCRATCH])
    programs.use_scratch_folder(Path(os.environ["TILEC_TEST_SCRATCH"]))
    if config.option.gpu:
        os.environ.update(programs.real_environment())
        if reason := memory.why_no_gpu():
            raise pytest.UsageError(f"--gpu needs a GPU: {reason}")
    elif hasattr(config, "workerinput") or not config.getoption("numprocesses", None):
        os.environ.pop("LD_PRELOAD", None)
        os.environ.update(programs.simulator_environment())


def pytest_unconfigure(config):
    if _SCRATCH in config.stash:
        shutil.rmtree(config.stash[_SCRATCH], ignore_errors=True)


@pytest.fixture(params=[devices.CPU, *devices.COMPILED], ids=str)
def device(request):
    """Each device in turn."""
    return request.param


@pytest.fixture(params=devices.COMPILED, ids=str)
def compiled(request):
    """Each device that runs generated code."""
    return request.param


@pytest.fixture
def cpu():
    """The interpreter."""
    return devices.CPU


@pytest.fixture
def check(compiled, cpu):
    """Runs a kernel as generated code, and requires the interpreter's answer exactly."""

    def compare(source, *arguments, **named):
        answers = [device.run(source, *arguments, **named) for device in (compiled, cpu)]
        for actual, expected in zip(*answers, strict=True) if isinstance(answers[0], tuple) else [answers]:
            assert_equal(actual, expected)

    return compare


def _device(item):
    """The device that a test case runs on, if any."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return next((value for value in parameters if isinstance(value, devices.Device)), None)


def _kind(item):
    return _device(item) and _device(item).kind


def _needs_gpu(item):
    return _kind(item) == "cuda" or item.get_closest_marker("gpu") is not None


def _is_wanted(item, option):
    kind = _kind(item)
    if option.asan and (kind == "sim" or _needs_gpu(item) or item.get_closest_marker("no_asan")):
        return False
    allowed = item.get_closest_marker("devices")
    if kind and allowed and kind not in allowed.args:
        return False
    if item.get_closest_marker("gpu") and kind not in (None, "cuda"):
        return False
    return _needs_gpu(item) or not option.gpu


def _thinned(items):
    """Applies `sim_every`. The hash only spreads the cases that are kept over the parameters."""
    cases, dropped = defaultdict(list), set()
    for item in items:
        if _kind(item) == "sim" and (every := item.get_closest_marker("sim_every")):
            cases[item.function, _device(item), every.args[0]].append(item)
    for (_, _, every), group in cases.items():
        group.sort(key=lambda item: zlib.crc32(item.name.encode()))
        dropped.update(group[max(len(group) // every, 1) :])
    return [item for item in items if item not in dropped]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    share, shares = map(int, config.option.share.split("/"))
    items[:] = _thinned([item for item in items if _is_wanted(item, config.option)])[share - 1 :: shares]
    if config.option.gpu:
        # These import PyTorch or run whole programs, so they must not be left for last.
        items.sort(key=lambda item: not item.get_closest_marker("gpu"))


def pytest_sessionfinish(session):
    """Fails a run in which tests skipped themselves more often than they may."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(session.config, "workerinput"):
        ran = [
            report for outcome in ("passed", "failed", "skipped") for report in reporter.getreports(outcome)
        ]
        if complaints := skips.excess(ran):
            reporter.write_line("\n" + "\n".join(complaints), red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_runtest_setup(item):
    if _needs_gpu(item) and not item.config.option.gpu:
        pytest.skip(skips.NO_GPU)
    if _kind(item) == "sim":
        assert paths.SIMULATOR.exists(), f"{paths.SIMULATOR} is missing: run `make programs`"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    item.stash[_FAILED] = item.stash.get(_FAILED, False) or report.failed
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Ends a worker whose GPU context a test has spoiled; xdist starts another for the remaining tests."""
    result = yield
    in_gpu_worker = item.config.option.gpu and hasattr(item.config, "workerinput")
    if in_gpu_worker and item.stash.get(_FAILED, False) and not memory.gpu_is_usable():
        os._exit(1)
    return result
