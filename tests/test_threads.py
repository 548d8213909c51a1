"""How torch's threads wait. What that gains beside a busy program, tools/benchmarks/sharing.py measures."""

import os
import re
import subprocess
import sys

import pytest

from tts_core.runtime.threads import SPIN_COUNT

COMMAND = "from tts_core.cli.main import main; main(['recipe-library'])"
RECIPE = "import tts_core.recipe"


def output_of(script, **settings):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_"))} | settings
    return subprocess.check_output([sys.executable, "-c", script], env=env, stderr=subprocess.STDOUT, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, torch has another OpenMP runtime")
def test_a_recipe_shortens_the_spinning_before_torch_reads_it():
    shown = output_of(f"{RECIPE}; import torch", OMP_DISPLAY_ENV="VERBOSE")
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", shown)) == {str(SPIN_COUNT)}


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, SPIN_COUNT), ({"GOMP_SPINCOUNT": "7"}, 7), ({"OMP_WAIT_POLICY": "ACTIVE"}, None)]
)
def test_a_command_shortens_it_unless_the_user_has_chosen(settings, expected):
    script = f"{COMMAND}; import os, sys; print(os.environ.get('GOMP_SPINCOUNT'), 'torch' in sys.modules)"
    assert output_of(script, **settings).splitlines()[-1] == f"{expected} False"


def test_the_library_starts_no_thread_and_changes_no_setting():
    script = (
        "import os, threading, tts_core; tts_core.load_vocoder('griffin-lim')\n"
        "print(threading.active_count(), 'GOMP_SPINCOUNT' in os.environ)"
    )
    assert output_of(script, OMP_NUM_THREADS="2").splitlines()[-1] == "1 False"
