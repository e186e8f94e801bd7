"""Runs each step of a row in its group's process, so that a crash or a hang costs only that row."""

import contextlib
import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any


@dataclass(frozen=True)
class Failure:
    message: str


class Worker:
    """Calls `serve(*request)` in a forked process, which it replaces after a failure.

    Forking spares each process the import of PyTorch, but works only as long as the parent leaves CUDA alone.
    """

    def __init__(self, serve: Callable[..., Any], timeout: float) -> None:
        self._serve = serve
        self._timeout = timeout
        self._process: multiprocessing.process.BaseProcess | None = None
        self.connection: Connection
        self.deadline = 0.0

    def send(self, *request: object) -> None:
        if self._process is None:
            context = multiprocessing.get_context("fork")
            self.connection, far_end = context.Pipe()
            self._process = context.Process(target=self._run, args=(far_end,))
            self._process.start()
            far_end.close()
        self.deadline = time.monotonic() + self._timeout
        # If the process has died, receive() says so.
        with contextlib.suppress(BrokenPipeError):
            self.connection.send(request)

    def receive(self) -> Any:
        """What `serve` returned, or a Failure."""
        try:
            answered = self.connection.poll(max(self.deadline - time.monotonic(), 0))
            reply = self.connection.recv() if answered else Failure(f"no answer in {self._timeout:g} s")
        except (EOFError, ConnectionResetError):
            reply = Failure("its process died or hung; see standard error")
        if isinstance(reply, Failure):
            self.stop()
        return reply

    def ask(self, *request: object) -> Any:
        self.send(*request)
        return self.receive()

    def stop(self) -> None:
        """Ends the process and any compilers that it started."""
        process, self._process = self._process, None
        if process and process.pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.join()
            self.connection.close()

    def _run(self, connection: Connection) -> None:
        os.setpgid(0, 0)
        self.connection.close()
        with contextlib.suppress(EOFError):
            while True:
                request = connection.recv()
                try:
                    connection.send(self._serve(*request))
                except Exception as error:
                    traceback.print_exc()
                    connection.send(Failure(describe(error)))


def describe(error: Exception) -> str:
    """The start of an error's message, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:400]


def run_together(queues: dict[Worker, list[tuple[Any, ...]]]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Keeps every worker busy with its own requests, and yields each with its reply as it comes."""
    busy = {worker: list(requests) for worker, requests in queues.items() if requests}
    for worker, requests in busy.items():
        worker.send(*requests[0])
    while busy:
        patience = min(worker.deadline for worker in busy) - time.monotonic()
        ready = wait([worker.connection for worker in busy], max(patience, 0))
        for worker in [w for w in busy if w.connection in ready or w.deadline <= time.monotonic()]:
            request, reply = busy[worker].pop(0), worker.receive()
            if busy[worker]:
                worker.send(*busy[worker][0])
            else:
                del busy[worker]
            yield request, reply
