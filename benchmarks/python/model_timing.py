"""Prepares, times and checks the rows of the group `models`. suite/arrays.c asks for them.

torch compiles for far longer than anything is timed. So each row has a worker of its own, and all
of them are prepared side by side. Only then is each row timed, while the other workers sleep.
"""

import contextlib
import gc
import json
import os
import socket
import subprocess
import sys
from typing import Any

import model_runners as runners
from array_timing import Row, cases_at_once
from optional_imports import Message, versions

FIRST = "llama-first"
RUNS = {"llama": 9, "llama-batch": 3, "attention": 9}


class Worker:
    """Another worker.py, in which serve_part() answers. It ends when its socket closes."""

    def __init__(self, options: Message, **first_request: Any) -> None:
        self.channel, theirs = socket.socketpair()
        variables = {f"POLYKERN_{name.upper()}": value for name, value in options.items()}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, *sys.orig_argv[1:]],
                stdin=theirs.fileno(),
                stdout=sys.stderr,
                env=os.environ | variables,
            )
        self.replies = self.channel.makefile()
        self.send(first_request)
        self.last_reply: Message = {}

    def send(self, request: Message) -> None:
        with contextlib.suppress(BrokenPipeError):
            self.channel.sendall(json.dumps({"do": "model-part", **request}).encode() + b"\n")
        self.is_busy = True

    def wait(self) -> None:
        if self.is_busy:
            try:
                self.last_reply = json.loads(self.replies.readline())
                versions.update(self.last_reply.pop("versions"))
            except (ConnectionError, json.JSONDecodeError):
                self.last_reply = {"problem": f"a worker ended with status {self.process.wait()}"}
        self.is_busy = False

    def ask(self, **request: Any) -> Message:
        self.send(request)
        self.wait()
        return self.last_reply

    def close(self) -> None:
        self.replies.close()
        self.channel.close()
        self.process.terminate()  # It is idle, and torch takes seconds to exit.
        self.process.wait()


prepared: dict[Row, Worker] = {}
references: dict[str, Worker] = {}  # by size


def prepare_batch(rows: list[Row], options: Message) -> None:
    # A second process needs a first, which fills the caches on the disk.
    firsts = [("llama", size, contender) for name, size, contender in rows if name == FIRST]
    workers = {row: Worker(options, prepare=row) for row in dict.fromkeys(rows + firsts)}
    for size in {size for name, size, _ in rows if name != "attention"} - references.keys():
        references[size] = Worker(options, reference=size)
    for worker in [*workers.values(), *references.values()]:
        worker.wait()
    prepared.update({row: workers.pop(row) for row in rows})
    for worker in workers.values():
        worker.close()


def measure(row: Row, runs: int) -> Message:
    with contextlib.closing(prepared.pop(row)) as worker:
        if "problem" in worker.last_reply:
            return worker.last_reply
        reply = worker.ask(runs=1 if row[0] == FIRST else runs or RUNS[row[0]])
    outcome = reply.pop("outcome", None)
    # Without transformers there is nothing to compare with.
    if outcome and not references[row[1]].last_reply.get("unavailable"):
        checked = references[row[1]].ask(check=outcome)
        if "problem" in checked:
            return checked
        reply["fields"] |= checked
    return reply


def serve(request: Message) -> Message:
    """Measures the first of request["rows"]. The others will be asked for next."""
    rows: list[Row] = [tuple(row) for row in request["rows"]]
    if rows[0] not in prepared:
        prepare_batch(rows[: cases_at_once(request["options"])], request["options"])
    reply = measure(rows[0], request["runs"])
    while references and len(rows) == 1:
        references.popitem()[1].close()
    return reply


part: Any = None  # in a row's worker its runner, or else the reference


def serve_part(request: Message) -> Message:
    global part
    if "reference" in request:
        part = runners.Reference(request["reference"])
    elif "check" in request:
        return dict(part.check(request["check"]))
    elif "prepare" in request:
        part = runners.runner_for(*request["prepare"])
        for _ in range(part.warm_ups):
            part.run()
        gc.disable()  # A collection would search all of torch's objects.
    else:
        times = [part.run() for _ in range(request["runs"])]
        reply = {"times": times, "warm_ups": part.warm_ups, "fields": part.fields}
        return reply | {"outcome": part.outcome()}
    return {}
