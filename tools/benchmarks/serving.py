"""Whether tts-core serve loses anything, or grows, while many clients keep it busy. It reads Linux's /proc."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tts_core.base.errors import UserError, short_errors
from tts_core.base.flags import parse_flags

FORMATS = ("pcm", "mp3", "opus", "flac")
NUM_READINGS = 8


@dataclass(frozen=True)
class Flags:
    """Start a server, and compare every answer under load with the answer that a lone client got."""

    model: str
    texts: tuple[str, ...] = ("Thank you for calling. Please hold.", "Your order has left our store.")
    """What the clients ask for, in turn."""
    server_flags: str = ""
    """More flags for tts-core serve, as in --server-flags="--num-steps 1"."""
    num_clients: int = 16
    duration_s: float = 120.0
    """For how long the clients send new requests."""


class Answer(NamedTuple):
    audio: bytes | None
    """None for a refusal or a broken response."""
    first_audio_s: float


def ask(port: int, body: str) -> Answer:
    started = time.monotonic()
    try:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", "/v1/audio/speech", body)
            response = connection.getresponse()  # the status comes with the first audio
            waited_s = time.monotonic() - started
            return Answer(response.read() if response.status == 200 else None, waited_s)
    except (OSError, HTTPException):
        return Answer(None, time.monotonic() - started)


def resident_mib(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def cpu_s(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def measure(flags: Flags, port: int, pid: int) -> bool:
    """Prints the figures, and returns whether every answer was right."""
    bodies = [json.dumps({"input": text, "response_format": each}) for text in flags.texts for each in FORMATS]
    expected = [ask(port, body).audio for body in bodies]
    if not all(expected):
        raise UserError("the model cannot speak these texts: give --texts in its language")
    started, started_cpu_s, memory = time.monotonic(), cpu_s(pid), [resident_mib(pid)]

    def client(first: int) -> list[tuple[bool, float]]:
        outcomes = []
        for number in count(first):
            audio, first_audio_s = ask(port, bodies[number % len(bodies)])
            outcomes.append((audio == expected[number % len(bodies)], first_audio_s))
            if time.monotonic() > started + flags.duration_s:
                break
        return outcomes

    with ThreadPoolExecutor(flags.num_clients) as threads:
        clients = [threads.submit(client, number) for number in range(flags.num_clients)]
        while wait(clients, flags.duration_s / NUM_READINGS).not_done:
            memory.append(resident_mib(pid))
    elapsed_s = time.monotonic() - started
    are_right, waits_s = zip(*(outcome for each in clients for outcome in each.result()), strict=True)
    print(f"{sum(are_right)} of {len(are_right)} answers were right to the byte, in {elapsed_s:.0f} s")
    print(f"first audio after {median(waits_s):.1f} s at the median, and {max(waits_s):.1f} s at most")
    print(f"resident MiB: {', '.join(map(str, memory))}, and {resident_mib(pid)} at the end")
    print(f"the server had {(cpu_s(pid) - started_cpu_s) / elapsed_s:.2f} cores")
    return all(are_right)


def main(flags: Flags) -> None:
    command = [sys.executable, "-c", "from tts_core.cli.main import main; main()", "serve", "--model", flags.model]
    command += ["--port", "0", *shlex.split(flags.server_flags)]
    # On one thread, the last bits of the speech do not depend on the load.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "TTS_CORE_API_KEY": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            assert server.stdout
            if not (address := re.search(r":(\d+)$", server.stdout.readline())):
                raise UserError("the server did not start: see its message above")
            if not measure(flags, int(address[1]), server.pid):
                raise UserError("some answers were lost or wrong")
        finally:
            server.terminate()


if __name__ == "__main__":
    with short_errors():
        main(parse_flags(Flags))
