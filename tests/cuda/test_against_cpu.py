"""Each CUDA path against the CPU in float32. The measured errors are in the report of `pytest --junitxml`."""

import pytest

from tests.cuda import extraction, synthesis, training
from tests.cuda.comparing import assert_tolerable


def with_float32(cases):
    return list(dict.fromkeys([*((name, "float32") for name, _ in cases), *cases]))


@pytest.mark.parametrize(("name", "dtype"), with_float32(training.CASES))
def test_losses_and_gradients(name, dtype, device, inputs, tmp_path, record_property):
    assert_tolerable(training.gradients(name, inputs, tmp_path, device, dtype), record_property)


@pytest.mark.parametrize(("name", "dtype"), training.CASES)
def test_training_resuming_and_export(name, dtype, device, inputs, tmp_path, record_property):
    assert_tolerable(training.loop(name, inputs, tmp_path, device, dtype), record_property)


@pytest.mark.parametrize(("name", "dtype"), with_float32(synthesis.CASES))
def test_synthesis(name, dtype, device, inputs, tmp_path, record_property):
    assert_tolerable(synthesis.speech(name, inputs, tmp_path, device, dtype), record_property)


@pytest.mark.parametrize("name", extraction.COMMANDS)
def test_commands(name, device, inputs, tmp_path, record_property):
    assert_tolerable(extraction.extracted(name, inputs, tmp_path, device), record_property)
