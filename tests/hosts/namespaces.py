"""Two hosts made of Linux namespaces, which reach each other over veth pairs, and reach nothing else.

The namespaces have no names, and last only as long as a pipe from this process. So they go even if it is killed.
"""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

NETWORKS = {"veth0": "192.0.2", "veth1": "198.51.100"}  # both are reserved for examples
# All processes of a host end with the first one. Without root, a user namespace gives the right to make the others.
_KINDS = ["--net", "--uts", "--mount", "--pid"]
_NEEDS_USER = os.geteuid() != 0
_AS_ROOT = ["--user", "--preserve-credentials"] * _NEEDS_USER
_ENV = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}


class Host:
    def __init__(self, name, number, stack, beside=None):
        self.name, self.number = name, number
        unshare = ["unshare", *_KINDS, "--fork", "--kill-child", "--mount-proc"]
        if beside:
            unshare = ["nsenter", f"--target={beside.pid}", *_AS_ROOT, *unshare] if _NEEDS_USER else unshare
        else:
            unshare += ["--map-root-user"] * _NEEDS_USER
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        holder = stack.enter_context(subprocess.Popen([*unshare, "sh", "-c", "echo ready; exec cat"], **pipes))
        if (answer := holder.stdout.readline()) != b"ready\n":
            raise OSError(answer.decode())
        self.pid = holder.pid
        self.call("hostname", name)
        self.call("ip", "link", "set", "lo", "up")

    def address(self, link="veth0"):
        return f"{NETWORKS[link]}.{self.number}"

    def command(self, *words):
        """The command line that runs `words` on this host."""
        enter = ["nsenter", f"--target={self.pid}", *_AS_ROOT, "--net", "--uts", "--mount", f"--wd={Path.cwd()}"]
        return [*enter, f"--pid=/proc/{self.pid}/ns/pid_for_children", *map(str, words)]

    def call(self, *words):
        return _call(self.command(*words))

    def replace_file(self, path, text, folder):
        """For this host alone."""
        (source := folder / f"{self.name}-{path.rpartition('/')[2]}").write_text(text)
        self.call("mount", "--bind", source, path)

    def bytes_sent(self, link):
        return json.loads(self.call("ip", "-json", "-stats", "link", "show", link))[0]["stats64"]["tx"]["bytes"]


def _call(command):
    done = subprocess.run(command, env=os.environ | _ENV, capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"{' '.join(command)}: {done.stderr}")
    return done.stdout


@contextmanager
def two_hosts(folder):
    """As on Debian, the first knows its own name as a loopback address. The second does not know its own name at all.

    Raises OSError where they cannot be made.
    """
    if not shutil.which("ip", path=_ENV["PATH"]):
        raise OSError("iproute2 is not installed")
    with ExitStack() as stack:
        first = Host("first", 1, stack)
        second = Host("second", 2, stack, beside=first)
        for link in NETWORKS:
            pair = ["name", link, "type", "veth", "peer", "name", link, "netns", str(second.pid)]
            _call(["nsenter", f"--target={first.pid}", *_AS_ROOT, "--net", "ip", "link", "add", *pair])
        for host, address_of_first in ((first, "127.0.1.1"), (second, first.address())):
            host.replace_file("/etc/hosts", f"127.0.0.1 localhost\n{address_of_first} first\n", folder)
            host.replace_file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n", folder)
            for link in NETWORKS:
                host.call("ip", "address", "add", f"{host.address(link)}/24", "dev", link)
                host.call("ip", "link", "set", link, "up")
        yield first, second
