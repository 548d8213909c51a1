"""The scenarios of test_against_cpu.py on the simulated device, with the host's waits counted."""

import ast
import importlib
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
import torch

import tts_core
from tests.cuda import extraction, on_simulated, planted, synthesis, training
from tests.cuda.comparing import assert_tolerable
from tests.cuda.inputs import Inputs
from tests.cuda.simulated.rules import DeviceError
from tests.cuda.simulated.tensor import DEVICE
from tests.ranks import PROCESSES, TIMEOUT_S

pytestmark = pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="the simulation needs a CUDA build of torch")

WAITS_IN_AN_UPDATE = {"aligner": {"models/monotonic.py:monotonic_alignment_search": 1}}
"""Every other task has none."""
ITERATIVE_VOCODERS = ("models/griffin_lim.py", "models/mel_", "models/bands.py", "models/guided_fit.py")
ONE_F5_UPDATE = (on_simulated.one_update, "f5-padded")


@pytest.fixture(scope="session")
def simulated():
    """Calls a function in a process where cuda:0 is the simulated device."""
    with ProcessPoolExecutor(1, PROCESSES, initializer=on_simulated.set_up) as process:
        yield lambda job, *args: process.submit(job, *args).result(TIMEOUT_S)


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return Inputs.shared(tmp_path_factory, "simulated-inputs")


@pytest.mark.parametrize("name", training.TRAININGS)
def test_losses_and_gradients(name, simulated, inputs, tmp_path, record_property):
    assert_tolerable(simulated(training.gradients, name, inputs, tmp_path, DEVICE, "bfloat16"), record_property)


@pytest.mark.parametrize(("name", "dtype"), training.CASES)
def test_training_resuming_and_export(name, dtype, simulated, inputs, tmp_path, record_property):
    differences, waits = simulated(on_simulated.loop, name, inputs, tmp_path, dtype)
    assert_tolerable([each._replace(tolerance=0) for each in differences], record_property)  # it sums in one order
    assert waits == WAITS_IN_AN_UPDATE.get(name, {})


@pytest.mark.parametrize(("name", "dtype"), synthesis.CASES)
def test_synthesis(name, dtype, simulated, inputs, tmp_path, record_property):
    differences, waits = simulated(on_simulated.with_counts, synthesis.speech, name, inputs, tmp_path, DEVICE, dtype)
    assert_tolerable(differences, record_property)
    assert waits and not [place for place in waits if place.startswith(ITERATIVE_VOCODERS)]


@pytest.mark.parametrize("name", extraction.COMMANDS)
def test_commands(name, simulated, inputs, tmp_path, record_property):
    assert_tolerable(simulated(extraction.extracted, name, inputs, tmp_path, DEVICE), record_property)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (planted.range_on_the_cpu, "both cuda:0 and the CPU"),
        (planted.cpu_tensor_indexed, "aten.index.* both cuda:0 and the CPU"),
        (planted.through_numpy, "cannot become a NumPy array"),
        (planted.cpu_generator, "its generator is on the CPU"),
    ],
)
def test_a_planted_device_bug_fails(mistake, message, simulated, inputs, tmp_path):
    with pytest.raises(DeviceError, match=message):
        simulated(on_simulated.with_planted, planted.TARGET, mistake, *ONE_F5_UPDATE, inputs, tmp_path)


def test_a_planted_wait_is_counted(simulated, inputs, tmp_path):
    mistake = planted.reads_the_longest
    waits = simulated(on_simulated.with_planted, planted.TARGET, mistake, *ONE_F5_UPDATE, inputs, tmp_path)
    assert waits.get("models/f5/flow.py:forward")


def defined_in_tts_core():
    """The names of the tasks, and the kinds of bundle that anything writes. Found in the source, so that none hides."""
    tasks, kinds, root = set(), set(), Path(tts_core.__file__).parent
    for path in root.rglob("*.py"):
        written = []
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.ClassDef(name=name, bases=bases):
                    if any(re.match(r"[\w.]*Task(\[|$)", ast.unparse(base)) for base in bases):
                        tasks.add(name)
                case ast.Call(func=ast.Name(id="text_blueprint"), args=[kind, *_]):
                    written.append(kind)
                case ast.Dict(keys=keys, values=values):
                    written += [v for k, v in zip(keys, values, strict=True) if getattr(k, "value", None) == "kind"]
        for kind in written:
            if isinstance(kind, ast.Constant):
                kinds.add(kind.value)
            elif ast.unparse(kind).isupper():
                module = importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
                kinds.add(getattr(module, kind.id))
    return tasks, kinds


def test_every_task_and_every_kind_of_bundle_has_a_scenario(simulated, inputs, tmp_path):
    cure = "add the new model to TRAININGS in tests/cuda/training.py, and to SYNTHESIZERS in synthesis.py"
    assert defined_in_tts_core() == simulated(on_simulated.covered, inputs, tmp_path), cure
