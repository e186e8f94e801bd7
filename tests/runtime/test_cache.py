"""The disk cache and the tuning records: whatever happens to them, results are right."""

import os
import re
import resource
import shutil
import signal
import subprocess

import pytest

from harness import BUILD, ROOT, run_cli, run_program
from harness.paths import SIMULATOR

pytestmark = pytest.mark.no_asan

# It checks its own results, and needs three variants, each with its program and its binary.
EXAMPLE = BUILD / "examples" / "c" / "cache"
ENTRIES = 6


def run_example(env, **options):
    return run_program(EXAMPLE, env=env, cwd=ROOT, **options)


def entries(cache):
    return sorted((cache / "compiled").iterdir())


def test_a_hit_needs_no_nvrtc(simulated, cache, tmp_path):
    link = tmp_path / "libnvrtc.so"
    link.symlink_to(SIMULATOR)
    env = simulated | {"TILEC_NVRTC": str(link)}
    run_example(env)
    link.unlink()
    run_example(env)
    shutil.rmtree(cache)
    assert "NVRTC is missing" in run_example(env, status=1).stderr


def test_sixteen_processes_fill_one_cache(simulated, cache):
    run_example(simulated | {"TILEC_CACHE_MIB": "0"})  # so that the simulator has its own builds ready
    assert not cache.exists()
    options = {"env": simulated, "cwd": ROOT, "stdout": subprocess.DEVNULL}
    processes = [subprocess.Popen([EXAMPLE], **options) for _ in range(16)]
    assert [process.wait() for process in processes] == [0] * 16
    assert len(entries(cache)) == ENTRIES


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: b"", flip_a_bit], ids=["cut", "empty", "bit"]
)
def test_damaged_entries_are_compiled_again(damage, gpu, cache):
    run_example(gpu)
    good = {entry: entry.read_bytes() for entry in entries(cache)}
    for entry, data in good.items():
        entry.write_bytes(damage(data))
    run_example(gpu)
    assert {entry: entry.read_bytes() for entry in entries(cache)} == good


def test_an_entry_under_another_name_is_not_used(simulated, cache):
    run_example(simulated)
    first, second, *_ = entries(cache)
    second.write_bytes(first.read_bytes())
    run_example(simulated)
    assert second.read_bytes() != first.read_bytes()


def test_a_folder_that_cannot_be_written(simulated, cache):
    cache.write_text("not a folder, which stops even root")
    run_example(simulated)


def test_a_full_disk_leaves_nothing_behind(simulated, cache):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    run_example(simulated | {"TILEC_CACHE_MIB": "0"})
    run_example(simulated, preexec_fn=limit_files)
    assert entries(cache) == []


def test_the_oldest_entries_go_when_the_cache_is_full(simulated, cache):
    (cache / "compiled").mkdir(parents=True)
    old, recent, foreign = (cache / "compiled" / name for name in ("0" * 32, "1" * 32, "notes.txt"))
    for age, path in enumerate([recent, old, foreign], 1):
        path.write_bytes(bytes(700_000))
        os.utime(path, (1e9 - age, 1e9 - age))
    run_example(simulated | {"TILEC_CACHE_MIB": "1"})
    assert (old.exists(), recent.exists(), foreign.exists(), len(entries(cache))) == (
        False,
        True,
        True,
        ENTRIES + 2,
    )


def test_the_default_folder(simulated, tmp_path):
    del simulated["TILEC_CACHE_DIR"]
    run_example(simulated | {"XDG_CACHE_HOME": str(tmp_path)})
    assert len(entries(tmp_path / "tilec")) == ENTRIES


def test_an_edit_that_keeps_size_and_time(gpu, tmp_path):
    path = tmp_path / "k.tile"
    for value in (123, 456):
        path.write_text(
            f"fn f() {{ return {value}; }} kernel k() -> (y: i64[1]) grid 1 {{ store(y, [0], f()); }}"
        )
        os.utime(path, (1e9, 1e9))
        assert str(value) in run_cli("run", path, "--device", "cuda", env=gpu).stdout


TUNABLE = """
@tune(SPINS = [1], warps = [1], stages = [1], cluster = [1], occupancy = [1])
kernel spin() -> (y: i32[1]) const SPINS = 200 grid 1 {
    for i in 0..SPINS { atomic_xchg(y, [0], SPINS); }
}
"""


def test_tuning_records_reach_other_processes_unless_damaged(gpu, cache, tmp_path):
    path = tmp_path / "spin.tile"
    path.write_text(TUNABLE)

    def is_tuned():
        return "200" not in run_cli("run", path, "--device", "cuda", env=gpu).stdout

    assert not is_tuned()
    run_cli("tune", path, env=gpu)
    path.write_text(f"// A comment changes nothing.\n{TUNABLE}")
    assert is_tuned()
    (record,) = (cache / "tuning").iterdir()
    text = record.read_text()
    assert text.startswith("tilec-tuning 1\nkernel spin\n")
    for bad in ("", text[:-3], text.replace("tuning 1", "tuning 2"), text.replace("SPINS=1", "SPINS=2")):
        record.write_text(bad)
        assert not is_tuned()


def test_the_tuner_tries_the_hints_that_the_caller_leaves_open(gpu, cache):
    command = ["tune", ROOT / "examples/add.tile", "-D", "N=2048"]
    result = run_cli(*command, env=gpu)
    assert len(set(re.findall(r"warps=\d+", result.stdout + result.stderr))) >= 2
    result = run_cli(*command, "--hint", "warps=2", env=gpu)
    assert "warps=" not in result.stdout + result.stderr
    assert len(list((cache / "tuning").iterdir())) == 2


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("TILEC_CUDA_DRIVER", "/nowhere", "the CUDA driver is missing"),
        ("TILEC_CUDA_DRIVER", "libm.so.6", "update it to one for CUDA 12"),
        ("TILEC_SIM_DRIVER_VERSION", "11080", "update it to one for CUDA 12"),
        ("TILEC_NVRTC", "/nowhere", "correct TILEC_NVRTC or unset it"),
        ("TILEC_NVRTC", "libm.so.6", "is not NVRTC 12 or later"),
        ("TILEC_COMPILE", "nevr", "is 'nevr'; set it to 'never', or unset it"),
        ("TILEC_SIM_ARCH", "75", "is sm_75, but tilec needs sm_80"),
    ],
)
def test_what_is_missing_is_named(variable, value, advice, simulated):
    command = ["run", ROOT / "examples/add.tile", "-D", "N=4", "--device", "cuda"]
    assert advice in run_cli(*command, env=simulated | {variable: value}, status=1).stderr
