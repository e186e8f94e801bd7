"""Tuning records outlast the compiler that wrote them. Those in records.txt are the released build's."""

import os
import re

import numpy as np
import pytest

import tilec
from harness import BUILD, aligned, run_cli, run_program, simulator_environment
from release import cases

pytestmark = pytest.mark.no_asan

RECORDS = dict(re.findall(r"(?s)== (\w+)\n(.*?settings[^\n]*\n)", (cases.FOLDER / "records.txt").read_text()))
SPIN = cases.source_of("spin")
(OLD_NAME,) = [name for name, text in RECORDS.items() if "kernel spin" in text and "N<=128" in text]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tuning").mkdir()
    for name, text in RECORDS.items():
        (tmp_path / "tuning" / name).write_text(text)
    (tmp_path / "spin.tile").write_text(SPIN)
    return tmp_path / "tuning"


def outcome(result):
    return int(re.search(r"\[\s*(\d+)\]\s*$", result.stdout)[1]) < 2000, result.stderr


def run(folder, flags=cases.SPIN_FLAGS[0], **variables):
    """Whether spin.tile runs as tuned, and the warnings."""
    env = simulator_environment(TILEC_CACHE_DIR=folder.parent, **variables)
    return outcome(
        run_cli("run", "spin.tile", "--device", "cuda", *flags.split(), cwd=folder.parent, env=env)
    )


def run_later(folder, columns=100):
    env = simulator_environment(TILEC_CACHE_DIR=folder.parent)
    tool = BUILD / "tests/tools/run_with_other_ir"
    return outcome(run_program(tool, "spin.tile", columns, cwd=folder.parent, env=env))


def new_records(folder):
    return sorted(path for path in folder.iterdir() if path.name not in RECORDS)


@pytest.mark.parametrize("flags", cases.SPIN_FLAGS)
def test_a_released_record_is_followed(flags, folder):
    assert run(folder, flags) == (True, "")
    assert run(folder, flags) == (True, "")
    assert run(folder, flags + " --ignore-tuning") == (False, "")


@pytest.mark.parametrize("case", cases.CASES)
def test_the_record_of_every_released_kernel_is_found(case, folder, monkeypatch):
    """If this fails, the IR has changed in a way that PROBE in runtime/tune/old_records.c does not show."""
    monkeypatch.setenv("TILEC_CACHE_DIR", str(folder.parent))
    for name, text in RECORDS.items():
        (folder / name).write_text(re.sub("settings.*", "settings warps=2", text))
    kernel = tilec.compile(cases.source_of(case))[cases.kernel_name(case)]
    arguments = [aligned(value) if np.ndim(value) else value for value in cases.CASES[case]]

    def generate(kernel):
        try:
            return kernel.emit("cuda", *arguments)
        except tilec.CompileError as error:
            return str(error)

    untuned = kernel.with_options(ignore_tuning=True)
    assert generate(kernel) == generate(untuned.with_hints(warps=2)) != generate(untuned)


def test_a_released_record_stays_with_its_own_launches(folder):
    assert run(folder, "-D T=f32 -D M=3 -D N=200") == (False, "")
    assert run(folder, TILEC_SIM_ARCH=80) == (False, "")
    is_tuned, warnings = run(folder, "-D T=i32 -D M=3 -D N=100")
    assert not is_tuned
    assert f"{OLD_NAME} is not followed: tilec 0.1.0 wrote it for this GPU and shape" in warnings
    run(folder)  # which shows whose it is
    assert run(folder, "-D T=i32 -D M=3 -D N=100") == (False, "")


def test_a_later_ir_matches_records_by_their_lines(folder):
    assert run_later(folder) == (True, "")
    assert run_later(folder, 200) == (False, "")


def test_a_later_ir_warns_of_records_that_disagree_unless_one_was_linked(folder):
    (folder / ("0" * 32)).write_text(RECORDS[OLD_NAME].replace("SPINS=1 ", ""))
    is_tuned, warnings = run_later(folder)
    assert not is_tuned
    assert warnings.count("wrote several") == 2
    run(folder)
    assert run_later(folder) == (True, "")


def test_the_name_of_a_new_record_never_changes(folder):
    env = simulator_environment(TILEC_CACHE_DIR=folder.parent)
    (folder / OLD_NAME).unlink()
    run_cli("tune", "spin.tile", *cases.SPIN_FLAGS[0].split(), cwd=folder.parent, env=env)
    run(folder, cases.SPIN_FLAGS[1])
    assert [path.name for path in new_records(folder)] == [
        "spin-99bfc9f47a7b112fb3f81b2a160572fe",
        "spin-fb8ee1f9d5dce2c00c8e8e664d75b9ee",
    ]
    assert run_later(folder) == (True, "")


HELPED = (
    f"const STEP = 1, OTHER = 2;\nfn at(i) {{ return i * STEP; }}\n{SPIN.replace('[0], S', '[at(0)], S')}"
)


@pytest.mark.parametrize(
    ("old", "new", "is_followed"),
    [
        ("grid 1 {", "grid 1 /* one */\r\n{", True),
        ("OTHER = 2;", "OTHER = 3; fn f() { return 1; }", True),
        ("SPINS = [1]", "SPINS = [1, 2]", True),
        ("STEP = 1", "STEP = 2", False),
        ("i * STEP", "i / STEP", False),
        ("kernel spin", "@fast_math kernel spin", False),
    ],
)
def test_edits_that_a_record_survives(old, new, is_followed, folder):
    (folder / OLD_NAME).unlink()
    path = folder.parent / "spin.tile"
    path.write_text(HELPED)
    run_cli(
        "tune", path, *cases.SPIN_FLAGS[0].split(), env=simulator_environment(TILEC_CACHE_DIR=folder.parent)
    )
    path.write_text(HELPED.replace(old, new))
    assert run(folder) == (is_followed, "")


def test_a_record_as_an_editor_saves_it(folder):
    (folder / OLD_NAME).write_text("\ufeff" + RECORDS[OLD_NAME].replace("\n", "\r\n"))
    assert run(folder) == (True, "")


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: path.write_text(RECORDS[OLD_NAME][:-3]), "damaged"),
        (lambda path: path.write_text(RECORDS[OLD_NAME].replace("SPINS=1", "SPINS=3")), "not allow SPINS=3"),
        (os.mkfifo, "unreadable"),
        (os.mkdir, "unreadable"),
    ],
    ids=["cut", "unlisted", "fifo", "folder"],
)
def test_a_record_that_cannot_be_followed_is_named(damage, reason, folder):
    (folder / OLD_NAME).unlink()
    damage(folder / OLD_NAME)
    is_tuned, warnings = run(folder)
    assert not is_tuned
    assert re.search(f"spin.tile:3:8: warning: the tuning record .* is not followed: .*{reason}", warnings)


def test_a_record_whose_settings_do_not_compile_is_named(folder):
    (folder.parent / "spin.tile").write_text(SPIN.replace("SPINS = [1]", f"SPINS = [{2**40}]"))
    (folder / OLD_NAME).write_text(RECORDS[OLD_NAME].replace("SPINS=1", f"SPINS={2**40}"))
    is_tuned, warnings = run(folder)
    assert not is_tuned
    assert "is not followed: the kernel does not compile with its settings" in warnings
