"""Loading speech models of the transformers library, quietly and with a check for missing weights."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from tts_core.base.errors import UserError, first_line, require
from tts_core.base.files import file_digest
from tts_core.base.hub import files_hint, find_folder
from tts_core.runtime.threads import LOADING

WEIGHT_OPTIONS = {"output_loading_info": True, "use_kernels": False}
"""Options for every model's `from_pretrained`. Without them, it would download and run hub kernels on a GPU."""
_MODEL_SUFFIXES = (".json", ".txt", ".model", ".safetensors", ".bin")


def model_folder(name: str | Path) -> Path:
    """Returns the model's folder. Repositories hold the same weights in several formats, and only one is fetched."""
    small_files = ["*.json", "*.txt", "*.model"]
    with quiet():
        folder = find_folder(name, [*small_files, "model.safetensors", "model-*.safetensors"])
    if not any(folder.glob("model*.safetensors")):
        folder = find_folder(name, [*small_files, "pytorch_model*.bin"])
    if not (folder / "config.json").is_file():
        raise UserError(f"{name} has no config.json, so it is not a model of transformers{files_hint(name)}")
    return folder


def model_digests(folder: Path) -> dict[str, str]:
    """The digest of each file that transformers may read from a model's folder."""
    files = [path for path in sorted(folder.iterdir()) if path.suffix in _MODEL_SUFFIXES and path.is_file()]
    return {path.name: file_digest(path) for path in files}


def load_part(auto_class: str, folder: Path, **options: Any) -> Any:
    """Calls `transformers.<auto_class>.from_pretrained`, with a short error if the folder holds something else."""
    with LOADING:
        loader = getattr(require("transformers", "score"), auto_class)
    try:
        with LOADING, quiet():
            return loader.from_pretrained(folder, trust_remote_code=False, **options)
    except Exception as error:  # transformers, tokenizers and safetensors share no base class
        raise UserError(f"{auto_class} cannot load {folder}: {first_line(error)}") from error


def load_model(auto_class: str, folder: Path, device: torch.device | str, **options: Any) -> Any:
    model, report = load_part(auto_class, folder, dtype=torch.float32, **WEIGHT_OPTIONS, **options)
    # transformers fills a missing head with random numbers. The mask embedding serves only in training.
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith("masked_spec_embed")):
        raise UserError(f"{folder} lacks weights such as {missing[0]}: name a model trained for {auto_class}")
    return model.to(device).eval()


@contextmanager
def quiet() -> Iterator[None]:
    """Hides the warnings and progress bars of transformers, for this block only."""
    logging = require("transformers", "score").logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
