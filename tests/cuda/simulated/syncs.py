"""Counting the operators that make the host wait until the GPU has caught up."""

import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import torch

import tts_core

aten = torch.ops.aten
_PACKAGE = Path(tts_core.__file__).parent
_counters = []


@contextmanager
def counting():
    """Gives the number of waits within the block, by the file and function of tts_core that caused them."""
    _counters.append(Counter())
    try:
        yield _counters[-1]
    finally:
        _counters.pop()


def note(call):
    if _counters and _waits(call):
        place = _place()
        for counter in _counters:
            counter[place] += 1


def _waits(call):
    func, args, kwargs = call.func, call.args, call.kwargs
    if func is aten.copy_.default:
        return bool(call.on_host) and not (args[2] if len(args) > 2 else False)
    if func is aten._to_copy.default:
        return call.leaves_device and not kwargs.get("non_blocking")
    if call.indices is not None:  # a mask's true entries must be counted, and the host's indices copied over
        return any(index.dtype == torch.bool or index.is_cpu for index in call.indices)
    if kwargs.get("output_size") is not None:
        return False
    return torch.Tag.data_dependent_output in func.tags or torch.Tag.dynamic_output_shape in func.tags


def _place():
    for frame, _ in traceback.walk_stack(None):
        if (file := Path(frame.f_code.co_filename)).is_relative_to(_PACKAGE):
            return f"{file.relative_to(_PACKAGE)}:{frame.f_code.co_name}"
    return "outside tts_core"
