"""A Python that has done the heavy imports, and forks for each command. A recipe runs a dozen, at 5 s of imports each.

As `warm_python.py SOCKET`, it serves until its input closes. As `warm_python.py SOCKET SCRIPT ARGS...`, it has the
server run the script with this process's files, folder and environment.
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


def serve(path):
    import runpy
    import select
    import signal
    from pathlib import Path

    runpy.run_path(str(Path(__file__).parents[1] / "heavy_imports.py"))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leave no zombies
    listener = socket.create_server(path, family=socket.AF_UNIX)
    print("ready", flush=True)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                client.sendall(str(answer(client)).encode())
                os._exit(0)


def answer(client):
    import runpy
    import traceback

    for number, file in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(file, number)
        os.close(file)
    sys.argv, folder, environment = json.loads(client.makefile().readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, os.path.realpath(sys.argv[0]).rpartition("/")[0])
    try:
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
    sys.exit(ask(sys.argv[1], sys.argv[2:]) if sys.argv[2:] else serve(sys.argv[1]))
