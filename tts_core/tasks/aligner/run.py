"""The steps of tts-core align: train the aligner, then write manifests with token durations."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import torch
from lhotse.cut import Cut
from safetensors.torch import save

from tts_core.base.errors import UserError
from tts_core.base.tsv import write_tsv
from tts_core.checkpoint.bundle import Bundle, read_bundle, write_bundle
from tts_core.data.config import DataConfig
from tts_core.data.corpus.rows import KEPT
from tts_core.data.features import stored_mel
from tts_core.data.jobs import in_pieces
from tts_core.data.loader import TrainLoader, ValidLoader
from tts_core.data.manifests import SPLITS, manifest_path, with_custom, write_lines
from tts_core.data.speech_batch import SpeechCollator
from tts_core.models.aligner import ROOM_DIM, AlignerArchitecture
from tts_core.runtime.devices import pick_device
from tts_core.runtime.distributed import World
from tts_core.runtime.progress import progress_bar
from tts_core.specs.f5 import ALIGNER_FOLDER, AlignerSpec, F5Spec
from tts_core.tasks.aligner.config import AlignFlags
from tts_core.tasks.aligner.corpus import (
    AlignedPiece,
    Piece,
    PieceAligner,
    TokenizedCollator,
    tokenized,
    with_pitches,
)
from tts_core.tasks.aligner.schedule import FLAT_START, fine_tuning_schedule
from tts_core.tasks.aligner.suspects import MISFIT, Suspect, judged
from tts_core.tasks.aligner.task import AlignerTask, needs_flat_start
from tts_core.tasks.aligner.workers import cpu_workers
from tts_core.text.tokenizer import Tokenizer
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train

_PIECE_CUTS = 200
_TRAINING_PIECES = 125
_MAX_VALID_CUTS = 100
_GPU_LOADER_WORKERS = 4  # on a CPU they would only take cores from the model


def align_corpus(flags: AlignFlags) -> list[Suspect]:
    """Trains the aligner and aligns every split. Returns each cut's misfit score, worst first."""
    data = DataConfig(flags.manifest_dir, max_duration=flags.max_duration or FLAT_START.batch_s)
    pretrained = F5Spec.of(read_bundle(flags.pretrained_model_path)).aligner if flags.pretrained_model_path else None
    spec = _spec(flags, data, pretrained)
    tokenize = partial(tokenized, SpeechCollator(spec.tokenizer, spec.mel, edge_silence=True))
    track = partial(with_pitches, spec.mel) if flags.track_pitch else None

    with cpu_workers(flags.num_jobs) as workers:
        device = pick_device(flags.device)
        unread = {split: in_pieces(data.cuts(split), _PIECE_CUTS) for split in SPLITS}
        # The pieces that training needs stay in memory, and their pitch is tracked meanwhile. The rest are streamed.
        counts = {"train": _TRAINING_PIECES, "valid": 1, "test": 0}
        first = {split: list(workers.map(tokenize, islice(unread[split], counts[split]))) for split in SPLITS}
        ready = {split: workers.start(track, first[split]) if track else first[split] for split in SPLITS}
        task = _trained(spec, pretrained, _cuts(first["train"]), _cuts(first["valid"]), flags, device)
        weights = {name: weight.cpu() for name, weight in task.model.state_dict().items()}
        device = torch.device("cpu") if workers.pool else device
        align = PieceAligner(spec, save(weights), data, task.learns_rooms, device)

        def aligned(split: str) -> Iterator[AlignedPiece]:
            rest = workers.map(tokenize, unread[split])
            return workers.map(align, chain(ready[split], workers.map(track, rest) if track else rest))

        ranked = _write_without_misfits({split: aligned(split) for split in SPLITS}, flags)
    write_bundle(flags.output_dir / ALIGNER_FOLDER, Bundle(task.blueprint, weights, "the aligner"))
    write_tsv(flags.output_dir / "suspects.tsv", Suspect._fields, ranked)
    return ranked


def _spec(flags: AlignFlags, data: DataConfig, pretrained: Bundle | None) -> AlignerSpec:
    first, tokenizer = next(iter(data.cuts("train")), None), Tokenizer.load(flags.tokens)
    if first is None or not (mel := stored_mel(first)):
        raise UserError(f"{flags.manifest_dir} has no training cuts with features: run tts-core features")
    if not pretrained:
        arch = AlignerArchitecture(len(tokenizer.vocabulary), mel.num_mels, room_dim=ROOM_DIM * flags.room_front_end)
        return AlignerSpec(arch, mel, tokenizer)
    if flags.room_front_end:
        raise UserError("--room-front-end is for a new aligner, and a pretrained one keeps its own: leave the flag out")
    return AlignerSpec(replace(AlignerSpec.of(pretrained).arch, vocab_size=len(tokenizer.vocabulary)), mel, tokenizer)


def _cuts(pieces: list[Piece]) -> list[Cut]:
    """Returns copies, since Lhotse's sampler writes into the cuts that it is given."""
    return [with_custom(cut, {}) for piece in pieces for cut in piece.cuts]


def _trained(
    spec: AlignerSpec,
    pretrained: Bundle | None,
    cuts: list[Cut],
    valid_cuts: list[Cut],
    flags: AlignFlags,
    device: torch.device,
) -> AlignerTask:
    torch.manual_seed(flags.seed)
    is_fine_tuning = cuts and not needs_flat_start(spec, pretrained)
    schedule = fine_tuning_schedule([cut.duration for cut in cuts]) if is_fine_tuning else FLAT_START
    steps, batch_s = flags.max_steps or schedule.num_steps, flags.max_duration or schedule.batch_s
    task, collate = AlignerTask(spec, steps, pretrained), TokenizedCollator(spec.tokenizer, spec.mel)
    num_workers = _GPU_LOADER_WORKERS if device.type == "cuda" else 0
    data = DataConfig(max_duration=batch_s, num_buckets=10, num_workers=num_workers)
    data = replace(data, filter_min_duration=0, filter_max_duration=batch_s)
    # A cut that is longer than a batch is not trained on, but is aligned all the same.
    cuts, valid_cuts = list(filter(data.keeps, cuts)) or cuts, list(filter(data.keeps, valid_cuts))
    loaders = TrainLoader(cuts, collate, data), ValidLoader(valid_cuts[:_MAX_VALID_CUTS] or cuts[:1], collate, data)
    with TemporaryDirectory() as exp_dir, _without_cudnn():  # training is short, so it is redone and never resumed
        config = TrainConfig(Path(exp_dir), max_steps=steps, dtype="float32", seed=flags.seed, oom_check=False)
        config = replace(config, save_every_n_epochs=steps, average_period=0, log_interval=200, tensorboard=False)
        config = replace(config, compile=False)  # each step calls NumPy, which cannot be captured in a graph
        train(task, *loaders, config, World(device=device))
    return task


@contextmanager
def _without_cudnn() -> Iterator[None]:
    """Nearly every batch has a new shape, for which cuDNN would make new plans. torch's depthwise kernels need none."""
    before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before


def _write_without_misfits(splits: dict[str, Iterator[AlignedPiece]], flags: AlignFlags) -> list[Suspect]:
    """Writes the manifests, without the training cuts that do not fit. Returns the lines of suspects.tsv.

    Held-out cuts stay: no model may choose its own test, and an aligner of a small corpus fits unseen cuts worse.
    """
    suspects: list[Suspect] = []

    def lines(split: str) -> Iterator[tuple[str, bytes]]:
        with progress_bar(None, "cuts", f"Aligning {split}") as bar:
            for piece in splits[split]:
                suspects.extend(piece.suspects)
                bar.update(len(piece.suspects))
                yield from zip((each.id for each in piece.suspects), piece.lines, strict=False)

    flags.output_dir.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=flags.output_dir) as spool:
        ids, may_go = [], set()
        for cut_id, line in lines("train"):
            ids.append(cut_id)
            if not flags.keep_misfits and not _is_kept(line):
                may_go.add(cut_id)
            spool.write(line)
        for split in ("valid", "test"):
            write_lines(manifest_path(flags.output_dir, split), (line for _, line in lines(split)))
        ranked = judged(suspects, may_go)
        misfits = {suspect.id for suspect in ranked if suspect.note == MISFIT}
        spool.seek(0)
        kept = (line for cut_id, line in zip(ids, spool, strict=True) if cut_id not in misfits)
        write_lines(manifest_path(flags.output_dir, "train"), kept)
    return ranked


def _is_kept(line: bytes) -> bool:
    return KEPT in json.loads(line)["supervisions"][0].get("custom", {})
