"""Sharing the CPU with other programs, and a process with other threads."""

import os
import threading

SPIN_COUNT = 1000
"""How often an idle OpenMP thread polls for work before it sleeps. libgomp's own default is 300,000."""

LOADING = threading.RLock()
"""Held while a model loads. torch and transformers then change global state, which two threads would leave changed."""


def spin_briefly() -> None:
    """Lets torch's threads sleep soon after an operation, unless the user has chosen how they wait.

    Beside a busy program, a spinning thread takes the core that its partner needs, and work slows down severalfold.
    libgomp reads the setting when torch is imported, so this is for the start of a command or of a recipe's script.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(SPIN_COUNT))
