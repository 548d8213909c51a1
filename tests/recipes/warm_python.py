"""A Python that has done the heavy imports, and forks for each command. A recipe runs a dozen, at 5 s of imports each.

`serve` is that Python. As `warm_python.py SOCKET SCRIPT ARGS...`, this file has it run the script with the caller's
files, folder and environment. That should take milliseconds, so whatever only the server needs is imported late.
"""

import json
import os
import socket
import sys


def ask(path, argv):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(path)
        socket.send_fds(server, [b"\n"], [0, 1, 2])
        server.sendall(json.dumps([argv, os.path.realpath("."), dict(os.environ)]).encode() + b"\n")
        return int(server.recv(16) or 1)


def serve(listener):
    """Run in a process of tests.ranks.PROCESSES, until its parent ends."""
    import multiprocessing.connection
    from contextlib import suppress

    import huggingface_hub.constants
    import torch

    torch.set_num_threads(1)  # both libraries have read the environment long ago
    huggingface_hub.constants.HF_HUB_OFFLINE = True
    multiprocessing.set_start_method(None, force=True)
    torch.multiprocessing.start_processes = forking(torch.multiprocessing.start_processes)
    parent = multiprocessing.parent_process().sentinel
    while parent not in multiprocessing.connection.wait([listener, parent]):
        with listener.accept()[0] as client:
            if os.fork() == 0:
                client.sendall(str(answer(client)).encode())
                os._exit(0)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:  # leave no zombies
                pass


def forking(start_processes):
    """The ranks of --world-size are forks too. They still get pickled arguments; tests/train spawns real ones."""
    import pickle

    return lambda *job, **options: start_processes(*pickle.loads(pickle.dumps(job)), **options, start_method="fork")


def answer(client):
    import runpy
    import traceback

    for number, file in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(file, number)
        os.close(file)
    # The old objects remember what they wrote to: pytest's files, in which they could seek.
    sys.stdout, sys.stderr = (os.fdopen(number, "w", buffering=1, closefd=False) for number in (1, 2))
    sys.argv, folder, environment = json.loads(client.makefile().readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    try:
        if sys.argv[0] == "-m":
            del sys.argv[0]
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            sys.path.insert(0, os.path.realpath(sys.argv[0]).rpartition("/")[0])
            runpy.run_path(os.path.realpath(sys.argv[0]), run_name="__main__")
        return 0
    except SystemExit as stop:
        return int(stop.code or 0)
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


if __name__ == "__main__":
    sys.exit(ask(sys.argv[1], sys.argv[2:]))
