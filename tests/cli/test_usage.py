"""Help, wrong usage, and colour."""

import os
import pty
import re
import subprocess

import pytest

from harness import BUILD, ROOT, real_environment, run_cli

COMMANDS = ["check", "compile", "explain", "run", "bench", "tune", "prepare"]


@pytest.mark.parametrize("words", ["--help", "-h", "help"])
def test_overview_lists_every_command(words):
    assert re.findall(r"^  (\w+) +FILE", run_cli(words).stdout, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(command):
    text = run_cli(command, "--help").stdout
    assert text.startswith(f"usage: tilec {command} FILE")
    manual = (ROOT / "docs/cli.md").read_text()
    options = re.findall(r"^  (-\S+)", text, re.MULTILINE)
    assert "-D" in options
    assert [option for option in options if f"`{option}" not in manual] == []


def test_version():
    assert re.fullmatch(r"tilec \d+\.\d+\.\d+\n", run_cli("--version").stdout)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no command was given"),
        ("frob copy.tile", "unknown command 'frob'"),
        ("-k copy check copy.tile", "the command must come before -k"),
        ("check", "check needs a .tile file"),
        ("check copy.tile N=4", "-D sets a constant"),
        ("check copy.tile --frob", "unknown option '--frob'"),
        ("check copy.tile --json", "check does not take --json"),
        ("check copy.tile -D", "-D needs a value"),
        ("check copy.tile -D N", "-D takes NAME=VALUE, not 'N'"),
        ("check copy.tile -D N=", "-D takes NAME=VALUE"),
        ("check copy.tile --hint =3", "--hint takes NAME=VALUE"),
        ("explain copy.tile --json=yes", "--json takes no value"),
        ("compile copy.tile --emit sass", "--emit takes cuda|ir|"),
        ("compile copy.tile --arch sm_75", "--arch takes sm_80"),
        ("compile copy.tile --arch sm_80a", "--arch takes"),
        ("compile copy.tile --arch hopper", "--arch takes"),
        ("compile copy.tile --align 12", "--align takes"),
        ("compile copy.tile --align 0", "--align takes"),
        ("compile copy.tile --dump-after all", "--dump-after needs --emit ir"),
        ("run copy.tile x.npy", "expected NAME=VALUE, not 'x.npy'"),
        ("run copy.tile -o y.npy", "-o takes NAME=FILE.npy"),
        ("run copy.tile --device tpu", "--device takes auto|cpu|cuda"),
        ("run copy.tile --seed -1", "--seed takes INTEGER"),
        ("run copy.tile --tolerance 0.1", "--tolerance needs --check"),
        ("run copy.tile --check --tolerance nan", "--tolerance takes NUMBER"),
    ],
)
def test_wrong_usage(folder, words, message):
    result = folder.tilec(words, status=2)
    assert message in result.stderr
    assert "--help" in result.stderr
    assert not result.stdout


def test_values_may_be_attached_and_options_may_end(folder):
    (folder / "copy.tile").rename(folder / "-copy.tile")
    assert "f16" in folder.tilec("compile --emit=ir -DT=f16 -kcopy -- -copy.tile").stdout


def stderr_on_terminal(folder, **environment):
    ours, theirs = pty.openpty()
    env = real_environment(**{"TERM": "xterm", "NO_COLOR": ""} | environment)
    subprocess.run([BUILD / "tilec", "check", "bad.tile"], cwd=folder.path, stderr=theirs, env=env)
    text = os.read(ours, 4096).decode().replace("\r", "")
    os.close(ours)
    os.close(theirs)
    return text


def test_colour_only_on_a_terminal(folder):
    folder.write("bad.tile", "kernel k() grid 1 { let x = y; }")
    plain, coloured = folder.error("check bad.tile"), stderr_on_terminal(folder)
    assert plain.startswith("bad.tile:1:29: error: ")
    assert "\033" not in plain
    assert "\033[1;31m error" in coloured
    assert re.sub("\033\\[[0-9;]*m", "", coloured) == plain
    assert stderr_on_terminal(folder, NO_COLOR="1") == plain
    assert stderr_on_terminal(folder, TERM="dumb") == plain
