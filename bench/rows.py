"""How a suite describes a row of the benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from bench.results import Goal, Score


@dataclass(frozen=True)
class Options:
    """How to run a row."""

    scratch: Path  # a folder that lasts for the run
    seconds: float  # of GPU time, to spend on timing
    tune: bool
    peers: Literal["all", "quick", "none"]  # "quick" leaves out those that are slow to compile
    experiments: tuple[str, ...] = ()  # further settings to time tilec with


class Trial(Protocol):
    """A row with its data. It is made twice, once for each step, so that waiting rows hold no memory."""

    @property
    def work(self) -> float:
        """Operations, bytes or tokens."""

    def prepare(self, options: Options) -> dict[str, Score]:
        """Compiles and tunes, while other rows do the same. Returns what it knows of each setting to time."""

    def measure(self, options: Options, prepared: dict[str, Score]) -> dict[str, Score]:
        """Times and checks each contender, with the machine to itself."""


@dataclass(frozen=True)
class Row:
    name: str  # SUITE/CASE
    unit: str
    goals: list[Goal]
    make: Callable[[], Trial]
    group: str  # rows of one group share a process, and so all that it has compiled
    core: bool = False
    optional: bool = False  # runs only when it is asked for
    goals_on: dict[str, list[Goal]] = field(default_factory=dict)  # for a GPU with this in its name

    def goals_for(self, machine: str) -> list[Goal]:
        return next((goals for gpu, goals in self.goals_on.items() if gpu in machine), self.goals)


@dataclass(frozen=True)
class Mean:
    """A row that is the geometric mean of others."""

    name: str
    goal: Goal
    members: list[str]
