"""Running a tokenizer or a teacher over a corpus."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from lhotse import LilcomChunkyWriter
from lhotse.array import Array
from lhotse.cut import Cut

from tts_core.base.files import atomic_path, file_digest
from tts_core.data.config import ShardConfig
from tts_core.data.features import cut_audio
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts
from tts_core.data.shards import Extract, MakeExtractor, extract_in_shards
from tts_core.data.teacher import with_teacher
from tts_core.runtime.transformers_models import model_folder
from tts_core.semantic.bundles import read_tokenizer, tokenizer_to_record, tokens_of
from tts_core.semantic.cuts import with_tokens
from tts_core.semantic.encoder import SpeechEncoder, describe_layer
from tts_core.semantic.tokenizer import load_tokenizer

MAX_CUT_S = 300.0
_TICK_POWER = -8  # lilcom's precision: teacher features are stored to within 2 ** -9


def store_tokens(name: str, manifest_dir: Path, output_dir: Path, config: ShardConfig) -> None:
    source = tokenizer_to_record(name)
    settings = f"{tokens_of(read_tokenizer(source))} {source} at the original rate"
    _extract_splits(manifest_dir, output_dir, partial(_token_extractor, source), settings, config)


def store_teacher_features(
    name: str, layer: int | None, pad_to_window: bool, manifest_dir: Path, output_dir: Path, config: ShardConfig
) -> None:
    files = sorted(filter(Path.is_file, model_folder(name).glob("[!.]*")))
    settings = f"{describe_layer(name, layer, pad_to_window)} {[file_digest(path) for path in files]}"
    _extract_splits(manifest_dir, output_dir, partial(_teacher_extractor, name, layer, pad_to_window), settings, config)


def _extract_splits(folder: Path, output_dir: Path, make: MakeExtractor, settings: str, config: ShardConfig) -> None:
    # Fails early if a split is missing.
    sources = {split: read_cuts(manifest_path(folder, split)).path for split in SPLITS}
    for split, source in sources.items():
        extract_in_shards(source, manifest_path(output_dir, split), make, settings, config)


def _token_extractor(source: str, device: torch.device) -> Extract:
    tokenizer = load_tokenizer(read_tokenizer(source), device)

    def extract(cuts: list[Cut], _archive: Path) -> Iterator[Cut]:
        for cut in cuts:
            audio = cut_audio(cut, tokenizer.sample_rate, MAX_CUT_S)
            yield with_tokens(cut, tokenizer(audio), tokenizer.spec, source)

    return extract


def _teacher_extractor(name: str, layer: int | None, pad_to_window: bool, device: torch.device) -> Extract:
    teacher = SpeechEncoder.pretrained(name, layer, pad_to_window).to(device)
    title = describe_layer(name, layer, not teacher.skips_padding)

    def extract(cuts: list[Cut], archive: Path) -> Iterator[Cut]:
        archive = archive.with_suffix(".lca")
        with atomic_path(archive) as temporary, LilcomChunkyWriter(temporary, _TICK_POWER) as writer:
            for cut in cuts:
                features = teacher(cut_audio(cut, teacher.sample_rate, MAX_CUT_S)).cpu()
                key = writer.write(cut.id, features.numpy())
                yield with_teacher(cut, Array(writer.name, str(archive), key, list(features.shape)), title)

    return extract
