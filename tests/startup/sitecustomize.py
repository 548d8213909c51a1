"""Every Python that the tests start runs this first, since conftest.py puts its folder on PYTHONPATH.

Importing torch makes a million objects that never die. Walking them again and again, and once more at exit, would take
the garbage collector a quarter of a short process's time.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
