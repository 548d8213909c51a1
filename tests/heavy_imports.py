"""Imported by the process that forks others, so that each fork starts in a moment rather than in seconds."""

import gc
import importlib
import pkgutil
import sys

import tts_core

for name in (
    "torch._dynamo",
    "torchaudio",
    "lhotse.dataset",
    "lhotse.recipes",
    "scipy.signal",
    "matplotlib.pyplot",
    "torch.utils.tensorboard",
    "transformers.models.auto.processing_auto",
    "transformers.models.qwen2.modeling_qwen2",
    "transformers.models.wav2vec2.modeling_wav2vec2",
    "bigvgan",
    "lilcom",
    "pytest",
    "tests.faults.jobs",
    *(module.name for module in pkgutil.walk_packages(tts_core.__path__, "tts_core.")),
):
    importlib.import_module(name)
importlib.import_module("tests.train.toy").flags_of("exp")  # tyro imports much of itself at its first use
sys.modules["distillmos"] = None  # as in conftest.py
gc.freeze()  # or each fork's collector would walk, and so copy, all of that
