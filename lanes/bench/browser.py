"""Real servers, for the page's benchmark and its tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

PAGE = ".page[data-frame]"


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    log_file: Path

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""


@contextmanager
def serve(
    command: Sequence[str], path: str = "", environment: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Run a Python module or script until the block ends. `{port}` in the command stands for a free port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    module = [] if command[0].endswith(".py") else ["-m"]
    arguments = [sys.executable, *module, *(part.replace("{port}", str(port)) for part in command)]
    variables = {**os.environ, "PYTHONUNBUFFERED": "1", **(environment or {})}
    with TemporaryDirectory() as folder, (log := Path(folder, "server.log")).open("w") as output:
        process = psutil.Popen(arguments, env=variables, stdout=output, stderr=subprocess.STDOUT)
        server = Server(f"http://localhost:{port}/{path}", process, log)
        try:
            _await_port(port, server)
            yield server
        finally:
            _stop(process)


def _await_port(port: int, server: Server, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return
        time.sleep(0.1)
    raise RuntimeError(f"The server did not start:\n{server.log}")


def _stop(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        process.terminate()
        for survivor in psutil.wait_procs(family, timeout=10)[1]:
            survivor.kill()
    process.wait()
