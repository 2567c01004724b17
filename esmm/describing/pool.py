"""Worker processes on this machine, where a decoder that crashes or hangs costs one file.

They are plain subprocesses, not a multiprocessing pool. So they never import the user's script, they can be
started from a notebook, a thread or a Dask worker, and the file that each has in hand is always known.
Pickled tasks go to a worker's standard input, and their outcomes come back on its standard output.
"""

import faulthandler
import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from esmm.describing.tasks import Outcome, Task, perform_all
from esmm.descriptors.toolkit import Toolkit, failure
from esmm.errors import Error, InputError

PATIENCE = 120.0
"""Seconds that a decoder may spend on one part of a file."""
SECONDS_A_BYTE = 1e-6
"""Added to that, since a large file may rightly take long."""
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# Without these, glibc gives each large array back to the system, and the next file pays for fresh pages.
_KEEP_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}


def cores() -> int:
    """Those that this process may use, which in a container can be fewer than the machine has."""
    from joblib import cpu_count

    return int(cpu_count())


class Pool:
    """Up to `size` workers of one thread each, and one more for descriptors that use all cores by themselves.

    A worker starts when it is first needed. `run` blocks, and may be called from many threads.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._workers = [Worker(threaded=True), *(Worker(threaded=False) for _ in range(size))]
        self._idle: dict[bool, queue.LifoQueue[Worker]] = {True: queue.LifoQueue(), False: queue.LifoQueue()}
        for worker in self._workers:
            self._idle[worker.threaded].put(worker)

    def run(self, tasks: Sequence[Task], toolkit: Toolkit, threaded: bool) -> list[Outcome]:
        worker = self._idle[threaded].get()
        try:
            return worker.run(tasks, toolkit)
        finally:
            self._idle[threaded].put(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class Worker:
    """A process that is replaced when it dies."""

    def __init__(self, *, threaded: bool) -> None:
        self.threaded = threaded
        self._process: _Process | None = None
        self._closed = False
        self._lock = threading.Lock()

    def run(self, tasks: Sequence[Task], toolkit: Toolkit) -> list[Outcome]:
        outcomes: list[Outcome] = []
        batched = self.threaded
        while len(outcomes) < len(tasks):
            process, ready = self._running(), False
            try:
                process.send((toolkit, tasks[len(outcomes) :], batched, PATIENCE))
                ready = process.receive() is None
                while len(outcomes) < len(tasks):
                    outcomes.append(process.receive())
            except (EOFError, OSError, pickle.UnpicklingError):
                fate = process.end()
                if not ready:
                    raise Error(f"while it loaded the descriptors, a worker process {fate}") from None
                if not batched:
                    outcomes.append(failure(tasks[len(outcomes)].item, f"its decoder {fate}"))
                batched = False  # one by one shows whose fault it was
        return outcomes

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.popen.kill()
                self._process.end()

    def _running(self) -> "_Process":
        with self._lock:
            if self._closed:
                raise Error("describing was stopped")
            if self._process and self._process.popen.poll() is not None:
                self._process.end()
                self._process = None
            self._process = self._process or _Process(self.threaded)
            return self._process


class _Process:
    def __init__(self, threaded: bool) -> None:
        paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)  # noqa: PTH100
        limits = {} if threaded else dict.fromkeys(_THREAD_LIMITS, "1")
        self._scratch = tempfile.mkdtemp(prefix="esmm-")
        self._heard = time.monotonic()
        self.popen = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", self._scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_KEEP_PAGES, **os.environ, **limits, "PYTHONPATH": paths},
            process_group=0,  # Ctrl-C reaches only the parent, which then closes the pool
        )

    def send(self, message: object) -> None:
        assert self.popen.stdin
        pickle.dump(message, self.popen.stdin)
        self.popen.stdin.flush()

    def receive(self) -> Any:
        assert self.popen.stdout
        message = pickle.load(self.popen.stdout)
        self._heard = time.monotonic()
        if isinstance(message, Error) and not isinstance(message, InputError):
            raise message
        return message

    def end(self) -> str:
        """Cleans up after a process that is dead or dying, and says what became of it."""
        for pipe in filter(None, (self.popen.stdin, self.popen.stdout)):
            with suppress(OSError):
                pipe.close()
        status = self.popen.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)
        seconds = time.monotonic() - self._heard
        if status == 1 and seconds >= PATIENCE / 2:  # the status that faulthandler's timer gives
            return f"was stopped after {seconds:.0f} seconds without an answer"
        if status == -9:
            return "was killed, perhaps for lack of memory"
        return f"crashed ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"


def serve() -> None:
    """A worker's main function."""
    try:
        _serve(sys.argv[1])
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(2)  # without waiting for threads that a library left running


def _serve(scratch: str) -> None:
    """`scratch` is this worker's own folder for temporary files."""
    tempfile.tempdir = scratch
    requests, replies, messages = (os.dup(stream) for stream in (0, 1, 2))
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(requests, "rb"), inbox, scratch), daemon=True).start()
    outbox = os.fdopen(replies, "wb")

    def reply(message: object) -> None:
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(message, outbox, pickle.HIGHEST_PROTOCOL)
        outbox.flush()

    def step(size: int) -> None:
        # faulthandler's timer needs no interpreter lock, so it also ends a decoder that is stuck in C.
        faulthandler.dump_traceback_later(patience + size * SECONDS_A_BYTE, exit=True, file=nowhere)

    while True:
        toolkit, tasks, batched, patience = inbox.get()
        try:
            os.dup2(messages, 2)  # a model's download may show its progress
            for modality in {modality for task in tasks for modality in task.modalities}:
                toolkit.prepared(modality)
            os.dup2(nowhere, 2)
            reply(None)  # from here on, a crash is a file's fault
            for outcome in perform_all(tasks, toolkit, step, batched):
                reply(outcome)
        except Error as error:
            reply(Error(str(error)))  # a plugin's own subclass might not unpickle


def _listen(requests: BinaryIO, inbox: "queue.SimpleQueue[Any]", scratch: str) -> None:
    """The pipe closes when the parent ends, however it ends, and the worker follows even in mid-task."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)
