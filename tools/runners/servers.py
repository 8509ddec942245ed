"""Starts and stops servers, and keeps them off the network."""

import contextlib
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

Command = Sequence[str | Path]


def leave_network() -> None:
    """Moves this process, which must have no threads, and its children to come into a network of loopback alone."""
    user, group = os.geteuid(), os.getegid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET | os.CLONE_NEWUTS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    socket.sethostname("localhost")
    set_flags, up = 0x8914, 0x1
    with socket.socket() as control:
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up))
    os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true")


def leave_network_or_skip() -> None:
    """For a test, which ends with the status that CTest takes for a skip if this machine allows no namespace."""
    try:
        leave_network()
    except OSError as error:
        print(f"SKIPPED: this needs a network namespace of its own: {error}")
        sys.exit(77)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def listening_addresses() -> list[str]:
    """Of every TCP listener in this network, as the kernel lists them: HOST:PORT in hexadecimal."""
    rows = [line.split() for kind in ("tcp", "tcp6") for line in Path("/proc/net", kind).read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A"]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Servers(contextlib.AbstractContextManager["Servers"]):
    """Processes that end together. Each has a log in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._running):
            self.kill(name)

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def start(self, name: str, command: Command, variables: Mapping[str, str] | None = None) -> None:
        with self.log(name).open("ab") as log:
            self._running[name] = subprocess.Popen(
                # So that it also ends if this process is killed.
                ["setpriv", "--pdeathsig=KILL", *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={**os.environ, **(variables or {})},
                start_new_session=True,
            )

    def kill(self, name: str) -> None:
        """With SIGKILL, and with the processes that it started."""
        process = self._running.pop(name)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def wait_until(self, what: str, is_so: Callable[[], object], seconds: float = 180) -> None:
        deadline = time.monotonic() + seconds
        while not is_so():
            for name, process in self._running.items():
                if process.poll() is not None:
                    raise RuntimeError(f"{name} has ended:\n{self.log(name).read_text(errors='replace')[-3000:]}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"no {what} after {seconds:g} s")
            time.sleep(0.2)
