"""Costly inputs, made once for all the workers of a run of pytest. Tests must not change them."""

import fcntl
import os
import shutil


def shared_folder(tmp_path_factory):
    """Return the temporary folder that all workers of this run see."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


def made_once(folder, make):
    """Return `folder` once `make(folder)` has filled it, in this process or in another."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    done = folder.with_name(f"{folder.name}.done")
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)  # not flock, which a forked loader worker would keep holding
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            done.touch()
    return folder
