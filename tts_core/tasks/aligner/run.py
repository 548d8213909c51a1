"""The steps of tts-core align: train the aligner, then write manifests with token durations."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from tts_core.base.devices import pick_device
from tts_core.base.distributed import World
from tts_core.base.errors import UserError
from tts_core.base.progress import with_progress
from tts_core.base.tsv import write_tsv
from tts_core.checkpoint.bundle import Bundle, read_bundle, write_bundle
from tts_core.data.config import DataConfig
from tts_core.data.features import stored_mel
from tts_core.data.loader import TrainLoader, ValidLoader
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts
from tts_core.data.pitch import with_pitch
from tts_core.data.speech_batch import SpeechCollator
from tts_core.models.aligner import AlignerArchitecture
from tts_core.specs.f5 import ALIGNER_FOLDER, AlignerSpec, F5Spec
from tts_core.tasks.aligner.config import AlignFlags
from tts_core.tasks.aligner.corpus import MAX_CUT_S, CorpusAligner, skip_reason
from tts_core.tasks.aligner.suspects import MISFIT, Suspect, judged
from tts_core.tasks.aligner.task import AlignerTask
from tts_core.text.tokenizer import Tokenizer
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train

_MAX_TRAINING_CUTS = 20_000
_GPU_LOADER_WORKERS = 4  # on a CPU they would only take cores from the model


def align_corpus(flags: AlignFlags) -> list[Suspect]:
    """Trains the aligner and aligns every split. Returns each cut's misfit score, worst first."""
    device = pick_device(flags.device)
    num_workers = _GPU_LOADER_WORKERS if device.type == "cuda" else 0
    data = DataConfig(flags.manifest_dir, max_duration=flags.max_duration, num_buckets=10, num_workers=num_workers)
    data = replace(data, filter_min_duration=0, filter_max_duration=min(MAX_CUT_S, flags.max_duration))
    first, tokenizer = next(iter(data.cuts("train")), None), Tokenizer.load(flags.tokens)
    if first is None or not (mel := stored_mel(first)):
        raise UserError(f"{flags.manifest_dir} has no training cuts with features: run tts-core features")
    spec = AlignerSpec(AlignerArchitecture(len(tokenizer.vocabulary), mel.num_mels), mel, tokenizer)
    collate = SpeechCollator(tokenizer, mel, edge_silence=True)
    cuts = list(islice((cut for cut in data.cuts("train") if not skip_reason(cut, collate)), _MAX_TRAINING_CUTS))
    valid_cuts = [cut for cut in data.cuts("valid") if not skip_reason(cut, collate)] or cuts[:1]

    torch.manual_seed(flags.seed)
    pretrained = F5Spec.of(read_bundle(flags.pretrained_model_path)).aligner if flags.pretrained_model_path else None
    task = AlignerTask(spec, flags.max_steps, pretrained)
    with TemporaryDirectory() as exp_dir:  # training takes about a minute, so it is redone and never resumed
        config = TrainConfig(Path(exp_dir), max_steps=flags.max_steps, dtype="float32", seed=flags.seed)
        config = replace(config, keep_last_epochs=1, average_period=0, log_interval=200, tensorboard=False)
        config = replace(config, compile=False)  # each step calls NumPy, which cannot be captured in a graph
        loaders = TrainLoader(cuts, collate, data), ValidLoader(valid_cuts, collate, data)
        train(task, *loaders, config, World(device=device))

    corpus = CorpusAligner(task.model.eval(), collate, data)
    for split in SPLITS:
        aligned = corpus.aligned(with_progress(data.cuts(split), None, "cuts", f"Aligning {split}"))
        if flags.track_pitch:
            aligned = (with_pitch(cut, mel) for cut in aligned)
        write_cuts(manifest_path(flags.output_dir, split), aligned)
    write_bundle(flags.output_dir / ALIGNER_FOLDER, Bundle(task.blueprint, task.model.state_dict(), "the aligner"))
    return _leave_out_misfits(corpus.suspects, flags)


def _leave_out_misfits(suspects: list[Suspect], flags: AlignFlags) -> list[Suspect]:
    """Takes the misfits out of the aligned training cuts, and writes suspects.tsv. Returns its lines.

    Held-out cuts stay: no model may choose its own test, and an aligner of a small corpus fits unseen cuts worse.
    """
    train = read_cuts(manifest_path(flags.output_dir, "train"))
    ranked = judged(suspects, set() if flags.keep_misfits else {entry["id"] for entry in train.entries()})
    if misfits := {suspect.id for suspect in ranked if suspect.note == MISFIT}:
        write_cuts(train.path, (cut for cut in train if cut.id not in misfits))
    write_tsv(flags.output_dir / "suspects.tsv", Suspect._fields, ranked)
    return ranked
