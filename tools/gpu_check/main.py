"""Running the parts of the GPU check, the most valuable first."""

import signal

from tools.gpu_check import benchmark, inputs, table, testing
from tools.gpu_check.config import Flags, Machine
from tools.gpu_check.festvox import Festvox
from tools.gpu_check.records import Records
from tools.gpu_check.runner import Runner
from tts_core.base.files import write_text


def check(flags: Flags, machine: Machine) -> int:
    """Runs the selected parts, writes performance.md, and returns the exit status."""
    from tts_core.runtime.distributed import World
    from tts_core.runtime.locks import folder_lock

    records, path = Records(flags.output_dir, flags.device), flags.output_dir / "performance.md"
    parts = [*testing.parts(flags, machine), *benchmark.parts(flags), *Festvox(flags, machine, records).parts()]

    def write_table() -> None:
        write_text(path, table.page([part.name for part in parts], records, flags.is_rehearsal))

    with folder_lock(flags.output_dir, "--output-dir", World()):
        status = Runner(parts, flags, machine, records, write_table).run()
    print(f"The table is in {path}")
    return status


def main(flags: Flags) -> int:
    if flags.fetch:
        inputs.fetch(flags)
        return 0
    for number in (signal.SIGTERM, signal.SIGHUP):  # like Ctrl-C, so that the current part is not left running
        signal.signal(number, signal.default_int_handler)
    return check(flags, Machine.detect(flags))
