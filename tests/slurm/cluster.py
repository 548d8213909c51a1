"""Real Slurm daemons on loopback, with a key, ports and files of their own."""

import os
import pwd
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.ranks import free_ports

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
TIMEOUT_S = 600

# The nodes claim more than the machine has. A job in `urgent` preempts the other partitions, each in its own way.
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
MessageTimeout=60
MinJobAge=3600
MailProg=/bin/true
FirstJobId={first_job}
GresTypes=gpu
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=4 Gres=gpu:2
NodeName=node2 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=4 Gres=gpu:2
PartitionName=requeue Nodes=ALL Default=YES
PartitionName=cancel Nodes=ALL PreemptMode=CANCEL
PartitionName=grace Nodes=ALL GraceTime=300
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""


def skip_reason():
    """Why the daemons cannot run here, if they cannot."""
    programs = ("munged", "slurmctld", "slurmd", "sbatch", "setpriv")
    missing = ", ".join(name for name in programs if not shutil.which(name, path=PATH))
    return missing and f"{missing} not found: apt-get install slurmctld slurmd slurm-client munge"


def wait_for(condition, what):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


def clean_environment():
    """With nothing of a cluster on which the tests themselves may be running."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM", "SBATCH", "SQUEUE"))}
    return env | {"PATH": PATH, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}


class Cluster:
    def __init__(self, config):
        self.env = clean_environment() | {"SLURM_CONF": str(config), "SLURM_TIME_FORMAT": "%s"}

    def call(self, *command, cwd=None, status=0):
        done = subprocess.run(
            list(map(str, command)), cwd=cwd, env=self.env, capture_output=True, text=True, timeout=TIMEOUT_S
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done.stdout + done.stderr

    def sbatch(self, folder, *args):
        return self.call("sbatch", "--parsable", *args, cwd=folder).strip()

    def show(self, job):
        return dict(word.split("=", 1) for word in self.call("scontrol", "show", "job", job).split() if "=" in word)

    def unfinished(self, *jobs):
        return self.call("squeue", "--noheader", "--format=%i", *(["--jobs", ",".join(jobs)] if jobs else [])).split()

    def hurry(self):
        """Slurm would keep a requeued job waiting. Within the second of its requeueing, a node would refuse it."""
        for line in self.call("squeue", "--noheader", "--states=PENDING", "--format=%i %V %r").splitlines():
            job, submitted_s, reason = line.split(maxsplit=2)
            if reason == "BeginTime" and time.time() > int(submitted_s) + 2:
                self.call("scontrol", "update", f"JobId={job}", "StartTime=now", status=None)

    def finish(self, job):
        """Its final state."""
        wait_for(lambda: self.hurry() or not self.unfinished(job), f"the end of job {job}")
        return self.show(job)["JobState"]

    def clear(self):
        def is_empty():
            if jobs := self.unfinished():
                self.call("scancel", *jobs, status=None)
            return not jobs

        wait_for(is_empty, "an empty queue")


@contextmanager
def running_cluster():
    with ExitStack() as stack:
        # Not under pytest's folder: munged wants one that everybody can enter, and a socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp")))
        folder.chmod(0o755)
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        host, user = socket.gethostname().split(".")[0], pwd.getpwuid(os.getuid()).pw_name
        first_job = random.SystemRandom().randrange(1, 10000)  # the ranks' port follows from the job's number
        config = CONFIG.format(folder=folder, host=host, user=user, ports=free_ports(3), first_job=first_job)
        (folder / "slurm.conf").write_text(config)
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        cluster, log = Cluster(folder / "slurm.conf"), stack.enter_context((folder / "log").open("w"))
        daemons = []

        def start(*command):
            # The kernel ends the daemon even if this process is killed.
            daemon = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", *command], env=cluster.env, stdout=log, stderr=log, cwd=folder
            )
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)
            daemons.append(daemon)

        def alive():
            assert all(daemon.poll() is None for daemon in daemons), (folder / "log").read_text()
            return True

        files = {"socket": "munge.socket", "key-file": "key", "pid-file": "munged.pid", "seed-file": "seed"}
        start("munged", "--foreground", *(f"--{flag}={folder / name}" for flag, name in files.items()))
        wait_for(lambda: alive() and (folder / "munge.socket").exists(), "munged")
        start("slurmctld", "-D")
        for node in ("node1", "node2"):
            start("slurmd", "-D", "-N", node)
        idle = ("sinfo", "--noheader", "--partition=urgent", "--format=%D %t")
        wait_for(lambda: alive() and cluster.call(*idle, status=None) == "2 idle\n", "idle nodes")
        stack.callback(cluster.clear)
        yield cluster
