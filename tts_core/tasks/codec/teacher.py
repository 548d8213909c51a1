"""Extracting a speech encoder's hidden states for a corpus."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
import torch.nn.functional as F
from lhotse import LilcomChunkyWriter
from lhotse.array import Array
from lhotse.cut import Cut
from torch import Tensor
from tqdm import tqdm

from tts_core.data.features import cut_audio
from tts_core.data.manifests import merge_shards, read_cuts, write_cuts
from tts_core.data.teacher import with_teacher
from tts_core.distributed import World
from tts_core.errors import UserError
from tts_core.evaluate.pretrained import load_model, load_part, model_folder
from tts_core.files import atomic_path

MAX_CUT_S = 300.0
_SHORTEST_S = 0.05  # shorter audio is padded, to fill the encoder's first window
_TICK_POWER = -8  # values are stored to within 2 ** -9


class Teacher:
    def __init__(self, name: str, layer: int | None, device: torch.device) -> None:
        """`layer` 0 is the input of the first Transformer layer, and None the mean of all hidden states."""
        folder = model_folder(name)
        self._extractor, model = load_part("AutoFeatureExtractor", folder), load_model("AutoModel", folder, device)
        if not hasattr(self._extractor, "sampling_rate"):
            raise UserError(f"{name} is not a speech encoder")
        self._encoder = model.get_encoder() if model.config.is_encoder_decoder else model
        self._layer, self._device, self.sample_rate = layer, device, self._extractor.sampling_rate
        self.name = f"{Path(name).name}, layer {'avg' if layer is None else layer}"
        if layer is not None and not 0 <= layer <= model.config.num_hidden_layers:
            raise UserError(f"--layer {layer}: {name} has layers 0 to {model.config.num_hidden_layers}")

    @torch.no_grad()
    def __call__(self, audio: Tensor) -> Tensor:
        """[samples] to [frames, width]. One at a time: most of these encoders hear a batch's padding."""
        audio = F.pad(audio, (0, max(0, int(_SHORTEST_S * self.sample_rate) - len(audio))))
        inputs = self._extractor(audio.numpy(), sampling_rate=self.sample_rate, return_tensors="pt").to(self._device)
        states = self._encoder(**inputs, output_hidden_states=True).hidden_states
        features = (torch.stack(states).mean(dim=0) if self._layer is None else states[self._layer])[0].cpu()
        if window := getattr(self._extractor, "n_samples", None):  # Whisper pads to its window
            return features[: math.ceil(len(features) * len(audio) / window)]
        return features


def store_teacher_features(teacher: Teacher, source: Path, target: Path, world: World) -> None:
    """Write the cuts of `source` to `target`, in the same order, with one archive a rank beside it."""
    stem = target.resolve().with_name(target.name.split(".")[0])
    archive = Path(f"{stem}.teacher.{world.rank + 1}-of-{world.size}.lca")
    shards = [stem.with_name(f".partial-{stem.name}.{rank}.jsonl.gz") for rank in range(world.size)]

    def stored(writer: LilcomChunkyWriter) -> Iterator[Cut]:
        cuts = islice(read_cuts(source), world.rank, None, world.size)
        for cut in tqdm(cuts, source.name, unit=" cuts", disable=None if world.is_main else True):
            if cut.duration > MAX_CUT_S:
                raise UserError(f"cut {cut.id} lasts {cut.duration:.0f} s; the limit is {MAX_CUT_S:g} s: split it")
            features = teacher(cut_audio(cut, teacher.sample_rate))
            if not features.isfinite().all():
                raise UserError(f"the teacher gave NaN or infinite values for cut {cut.id}: check its audio")
            key = writer.write(cut.id, features.numpy())
            yield with_teacher(cut, Array(writer.name, str(archive), key, list(features.shape)), teacher.name)

    try:
        with world.together(), atomic_path(archive) as partial, LilcomChunkyWriter(partial, _TICK_POWER) as writer:
            write_cuts(shards[world.rank], stored(writer))
        with world.together():
            if world.is_main:
                merge_shards(shards, target)
                for old in stem.parent.glob(f"{stem.name}.teacher.*.lca"):
                    if not old.name.endswith(f"-of-{world.size}.lca"):
                        old.unlink()
    finally:
        shards[world.rank].unlink(missing_ok=True)
