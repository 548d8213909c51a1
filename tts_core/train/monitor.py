"""Logging scalars, audio and images to TensorBoard, Weights & Biases and the samples folder."""

import uuid
from collections.abc import Mapping
from typing import Any

from PIL.Image import Image

from tts_core.audio.io import write_wav
from tts_core.base.errors import require
from tts_core.base.files import atomic_path, read_text, write_text
from tts_core.train.config import TrainConfig
from tts_core.train.task import Animation, Audio, Sample

_GIF_FRAME_MS = 300


class Monitor:
    def __init__(self, config: TrainConfig, flags: dict[str, Any], update: int) -> None:
        """`update` is the run's current update. TensorBoard hides anything that a killed job logged after it."""
        self._samples_dir = config.exp_dir / "samples"
        self._board: Any = None
        self._wandb_run: Any = None
        if config.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self._board = SummaryWriter(config.exp_dir / "tensorboard", purge_step=update + 1)
        if config.wandb_project:
            self._wandb = require("wandb", "wandb")
            id_path = config.exp_dir / "wandb-run-id.txt"
            if not id_path.exists():
                write_text(id_path, uuid.uuid4().hex[:12])
            self._wandb_run = self._wandb.init(
                project=config.wandb_project,
                name=config.wandb_run_name,
                id=read_text(id_path).strip(),
                resume="allow",
                dir=config.exp_dir,
                config=flags,
            )
            # Wandb's own step may not decrease, but our update count does when a killed job resumes.
            self._wandb_run.define_metric("*", step_metric="update")

    def scalars(self, group: str, values: Mapping[str, float], update: int) -> None:
        named = {f"{group}/{name}": value for name, value in values.items()}
        if self._board:
            for name, value in named.items():
                self._board.add_scalar(name, value, update)
        if self._wandb_run:
            self._wandb_run.log({**named, "update": update})

    def samples(self, samples: Mapping[str, Sample], update: int) -> None:
        for name, sample in samples.items():
            if isinstance(sample, Audio):
                self._audio(name, sample, update)
            elif isinstance(sample, Image):
                self._picture(name, "png", [sample], update)
            elif isinstance(sample, Animation):
                self._picture(name, "gif", list(sample.frames), update)
            else:
                self.scalars("samples", {name: sample}, update)

    def close(self) -> None:
        if self._board:
            self._board.close()
        if self._wandb_run:
            self._wandb_run.finish()

    def _audio(self, name: str, audio: Audio, update: int) -> None:
        path, samples = self._samples_dir / f"update-{update}-{name}.wav", audio.samples.nan_to_num()
        write_wav(path, samples, audio.sample_rate)
        if self._board:
            self._board.add_audio(f"samples/{name}", samples.clamp(-1, 1), update, audio.sample_rate)
        if self._wandb_run:
            self._wandb_run.log({f"samples/{name}": self._wandb.Audio(str(path)), "update": update})

    def _picture(self, name: str, suffix: str, frames: list[Image], update: int) -> None:
        path = self._samples_dir / f"update-{update}-{name}.{suffix}"
        with atomic_path(path) as partial:
            frames[0].save(partial, append_images=frames[1:], duration=_GIF_FRAME_MS, loop=0)
        if self._board:
            from tensorboard.compat.proto.summary_pb2 import Summary

            # add_image would keep one frame of a GIF, and add_video needs moviepy.
            width, height = frames[0].size
            image = Summary.Image(height=height, width=width, colorspace=3, encoded_image_string=path.read_bytes())
            self._board.file_writer.add_summary(
                Summary(value=[Summary.Value(tag=f"samples/{name}", image=image)]), update
            )
        if self._wandb_run:
            media = self._wandb.Video(str(path), format="gif") if suffix == "gif" else self._wandb.Image(str(path))
            self._wandb_run.log({f"samples/{name}": media, "update": update})
