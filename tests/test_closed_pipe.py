import os
import subprocess
import sys

import pytest

from tts_core.base.errors import short_errors


@pytest.mark.parametrize("args", [["--help"], ["new", "--help"], ["normalize", "--spell-out", "en"]])
def test_a_closed_output_ends_a_command_quietly(args):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tts_core", *args]
    done = subprocess.run(command, input=b"one 2\n" * 3, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_another_broken_pipe_is_reported(capsys):
    with pytest.raises(SystemExit, match=r"^1$"), short_errors():
        raise BrokenPipeError("a worker died")
    assert "a worker died" in capsys.readouterr().err
