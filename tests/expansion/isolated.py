"""Runs the tests of other languages, in a network that has only loopback."""

import sys
import unittest

from servers import leave_network_or_skip


def main(classes):
    """Fetches what the classes that the arguments name need, and runs them."""
    for name in sys.argv[1:]:
        for fetch in getattr(classes.get(name.split(".")[0]), "needs", ()):
            fetch()
    leave_network_or_skip()
    unittest.main(verbosity=2, durations=20)


def lines_of(folder, prefix):
    return sorted(line for path in folder.glob(f"{prefix}-*") for line in path.read_text().splitlines())
