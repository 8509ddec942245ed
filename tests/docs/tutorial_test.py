"""Follows the tutorial in one shell, and compares what its commands print with what the page shows.

Usage: tutorial_test.py PAGE COMMAND_FOLDER PROGRAM...

Each C++ block stands for the next PROGRAM, which was built from it, and becomes build/my_job. Each `sh` block is run,
unless a comment before it starts with "not run". A `text` block straight after one is its output.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from blocks import blocks_of

# A reader looks again until a job in the background has written its files, and so does `expect`.
PRELUDE = r"""
set -u
fail() { echo "FAILED: $1"; exit 1; }
run() { eval "$2" || fail "the commands at $1"; }
expect() {
  local deadline=$((SECONDS + 120))
  until eval "$2" >"$printed" 2>&1; printf %s "$3" | diff - "$printed" >"$printed.diff"; do
    if [[ -z $(jobs -r) ]] || ((SECONDS > deadline)); then
      cat "$printed.diff"
      fail "the commands at $1 print the lines marked >, and the page has those marked <"
    fi
    sleep 0.1
  done
  echo "as shown: $1"
}
printed=$PWD/../printed
mkdir build
"""


def script_of(page, programs):
    blocks, lines = blocks_of(page), [PRELUDE]
    assert sum(block.language == "cpp" for block in blocks) == len(programs), "CMakeLists.txt must build each program"
    for block, following in pairwise([*blocks, None]):
        place = f"{page}:{block.line}"
        if block.language == "cpp":
            lines.append(shlex.join(["ln", "--symbolic", "--force", programs.pop(0), "build/my_job"]))
        elif block.language == "sh" and "<!-- not run" not in block.text_before:
            if following and following.language == "text" and not following.text_before.strip():
                lines.append(shlex.join(["expect", place, block.code, following.code]))
            else:
                lines.append(shlex.join(["run", place, block.code]))
    shown = sum(block.language == "text" for block in blocks)
    assert sum(line.startswith("expect ") for line in lines) == shown > 0, "some output follows no command that is run"
    return "\n".join(lines)


def main(page, command_folder, *programs):
    script = script_of(Path(page), list(programs))
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "my_job")
        project.mkdir()
        environment = os.environ | {"PATH": f"{command_folder}:{os.environ['PATH']}", "LC_ALL": "C"}
        shell = subprocess.Popen(["bash", "-c", script], cwd=project, env=environment, start_new_session=True)
        try:
            return shell.wait(timeout=600)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
