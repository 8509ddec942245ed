"""Only a job's owner can use its control channel. A second user is needed, so this runs in no user namespace."""

import os
import socket
import sys
import unittest
from pathlib import Path

import processes
from deploys import Deploys

NOBODY = 65534


def channel_of(process):
    """The name of the one listening socket among the process's own descriptors."""
    inodes = {link.readlink().name for link in Path(f"/proc/{process}/fd").iterdir() if link.is_socket()}
    rows = [line.split(maxsplit=7) for line in Path("/proc/net/unix").read_text().splitlines()]
    (name,) = {row[7] for row in rows if len(row) == 8 and f"socket:[{row[6]}]" in inodes}
    return "\0" + name.removeprefix("@")


def ask_as(user, name, request):
    """Returns the reply, after "connected "."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setuid(user)
            with socket.socket(socket.AF_UNIX) as channel:
                channel.connect(name)
                os.write(writer, b"connected ")
                channel.sendall(request)
                channel.shutdown(socket.SHUT_WR)
                os.write(writer, channel.recv(1000))
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as said:
        reply = said.read()
    os.waitpid(child, 0)
    return reply


class Owner(Deploys, processes.ProcessTest):
    def test_another_user_gets_no_answer_and_stops_nothing(self):
        self.feed(50)
        job = self.deploy().start()
        self.await_lines(50, job)
        name = channel_of(job.process.pid)
        self.assertIn(b"rollback_job", ask_as(0, name, b"describe\0"))
        self.assertEqual(ask_as(NOBODY, name, b"describe\0"), b"connected ")
        self.assertEqual(ask_as(NOBODY, name, b"stop\0"), b"connected ")
        self.feed(50)
        self.await_lines(100, job)


if __name__ == "__main__":
    if os.geteuid() != 0:
        print("SKIPPED: only root can act as a second user")
        sys.exit(77)
    unittest.main(verbosity=2)
