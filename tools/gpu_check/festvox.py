"""Time to intelligible speech: the festvox_ru recipe, run through its own scripts against the clock."""

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tools.gpu_check import inputs
from tools.gpu_check.attempt import Attempt, Failed
from tools.gpu_check.config import RECIPE, Flags, Machine
from tools.gpu_check.records import Records
from tools.gpu_check.runner import UNFINISHED, Part, SkipReason

MODELS = ("aligned", "padded")
TARGET_S, TARGET_CER = 300, 0.04
_SAVING_S = 10  # training is told to stop this long before its time is up
_ALIGNER_STAGE = 4
_TINY_CORPUS = ("--num-valid", 2, "--num-test", 2, "--aligner-steps", 3)
_TINY_MODEL = ("--size", "tiny", "--max-duration", 5, "--max-steps", 4, "--warmup-steps", 1, "--compile", False)
_WRITE_MINIATURE = "import pathlib, sys, tests.recipes.miniatures as m; m.festvox_ru(pathlib.Path(sys.argv[1]))"


def seconds_to_model(records: Records, model: str) -> float:
    """Returns the wall time of the model's training, plus the aligner's for the aligned model."""
    aligner_s = records["festvox-aligner"].figures["wall_s"] if model == "aligned" else 0
    return aligner_s + records[f"festvox-train-{model}"].figures["wall_s"]


@dataclass(frozen=True)
class Festvox:
    flags: Flags
    machine: Machine
    records: Records

    def parts(self) -> list[Part]:
        corpus, recogniser = partial(inputs.lacks_corpus, self.flags), partial(inputs.lacks_recogniser, self.flags)
        parts = [
            Part("festvox-prepare", self._time_preparation, skip_reason=corpus),
            Part("festvox-aligner", self._time_aligner, ("festvox-prepare",), corpus),
        ]
        for model, before in zip(MODELS, ("festvox-aligner", "festvox-train-aligned"), strict=True):
            train, speak = f"festvox-train-{model}", f"festvox-speak-{model}"
            parts.append(Part(train, partial(self._train, model), (before,), corpus))
            parts.append(Part(speak, partial(self._speak, model), (train,), partial(self._cannot_speak, model)))
        for model in MODELS:
            score, speak = partial(self._score, model), f"festvox-speak-{model}"
            parts.append(Part(f"festvox-score-{model}", score, (speak,), recogniser, needs_card=False))
        return parts

    @property
    def _data_dir(self) -> Path:
        return self.flags.work_dir / "data"

    def _exp_dir(self, model: str) -> Path:
        return self.flags.work_dir / f"festvox-train-{model}" / "exp"

    def _speech_dir(self, model: str) -> Path:
        return self.flags.output_dir.resolve() / "speech" / model

    def _prepare(self, attempt: Attempt, first: int = 1, last: int = 3, clock: str | None = None) -> None:
        """Runs stages `first` to `last` of prepare.sh.

        Every part that reads the data calls this. It takes seconds, unless the data has moved or is missing.
        """
        dl_dir = inputs.download_dir(self.flags)
        if inputs.uses_miniature(self.flags):
            dl_dir = self.flags.work_dir / "download"
            if not dl_dir.exists():
                attempt.call([sys.executable, "-c", _WRITE_MINIATURE, dl_dir])
        options = ["--stage", first, "--stop-stage", last, "--dl-dir", dl_dir, "--data-dir", self._data_dir]
        attempt.call(["./prepare.sh", *options, *_TINY_CORPUS * self.flags.is_rehearsal], RECIPE, clock=clock)

    def _time_preparation(self, attempt: Attempt) -> None:
        if "wall_s" not in attempt.figures:
            _clear(self._data_dir)
        self._prepare(attempt, clock="wall_s")

    def _time_aligner(self, attempt: Attempt) -> None:
        self._prepare(attempt)
        attempt.figures.clear()  # the aligner does not resume
        _clear(self._data_dir / "aligned", *_compiler_caches(attempt))
        self._prepare(attempt, _ALIGNER_STAGE, _ALIGNER_STAGE, clock="wall_s")

    def _train(self, model: str, attempt: Attempt) -> None:
        from tts_core.checkpoint.store import newest_checkpoint

        exp_dir, options = self._exp_dir(model), list[object](_TINY_MODEL * self.flags.is_rehearsal)
        if model == "aligned":
            self._prepare(attempt, last=_ALIGNER_STAGE)
            budget_s = TARGET_S - self.records["festvox-aligner"].figures["wall_s"]
        else:
            self._prepare(attempt)
            budget_s = seconds_to_model(self.records, "aligned")
            options += ["--conditioning", "padded", "--manifest-dir", self._data_dir / "fbank", "--max-steps", 10**6]
        if budget_s <= _SAVING_S:
            raise Failed(f"the aligner has used up the {TARGET_S} s")
        if "wall_s" not in attempt.figures or not any(exp_dir.glob("*.pt")):  # there is no checkpoint to resume from
            attempt.figures.clear()
            _clear(exp_dir, *_compiler_caches(attempt))

        # --max-minutes leaves out start-up and the first compilation, so the wall time is kept with a signal.
        if (left_s := budget_s - _SAVING_S - attempt.figures.get("wall_s", 0)) > 0:
            folders = ["--data-dir", self._data_dir, "--exp-dir", exp_dir]
            command = ["./run.sh", "--stage", 2, "--stop-stage", 2, "--device", self.flags.device, *folders]
            command += ["--", *options, "--max-minutes", budget_s / 60]
            status = attempt.call(command, RECIPE, (0, UNFINISHED), "wall_s", left_s)
            if status == UNFINISHED and attempt.figures["wall_s"] < budget_s - _SAVING_S:
                raise Failed("something else has stopped the training")
        if not (newest := newest_checkpoint(exp_dir)):
            raise Failed(f"training has made no update in its {budget_s:.0f} s")
        attempt.figures.update(updates=newest[1]["batch_idx_train"], loop_s=newest[1]["elapsed_s"])

    def _cannot_speak(self, model: str) -> SkipReason | None:
        if any(self._exp_dir(model).glob("*.pt")):
            return inputs.lacks_corpus(self.flags)
        return SkipReason(f"for the checkpoints: bring work/ here, or delete parts/festvox-train-{model}.json")

    def _speak(self, model: str, attempt: Attempt) -> None:
        exp_dir, test_set = self._exp_dir(model), self._data_dir / "cuts/cuts_test.jsonl.gz"
        self._prepare(attempt, last=1)
        if "wall_s" not in attempt.figures:
            _clear(self._speech_dir(model))
        attempt.call(["./run.sh", "--stage", 3, "--stop-stage", 3, "--exp-dir", exp_dir], RECIPE)
        options = ["--model", exp_dir / "export", "--input", test_set, "--output-dir", self._speech_dir(model)]
        attempt.call([sys.executable, "infer_dist.py", *options, "--device", self.flags.device], RECIPE, clock="wall_s")

    def _score(self, model: str, attempt: Attempt) -> None:
        folder, device = self._speech_dir(model), "cuda" if self.machine.cards else "cpu"
        asr = inputs.find_recogniser(self.flags)
        attempt.env = {**attempt.env, "XDG_CACHE_HOME": str(self.flags.work_dir / "cache")}
        attempt.call(["tts-core", "score", folder, "--asr", asr, "--language", "ru", "--device", device])
        score = json.loads((folder / "score.json").read_text("utf-8"))
        if missing := score["counts"]["missing"]:
            raise Failed(f"{missing} files of speech/{model} are missing or damaged")
        attempt.figures.update({key: score[key] for key in ("cer", "wer", "num_utterances", "counts")})
        attempt.figures.update(floor_cer=score["floor"]["cer"], asr=Path(self.flags.asr).name)


def _compiler_caches(attempt: Attempt) -> Sequence[Path]:
    return [Path(attempt.env[name]) for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")]


def _clear(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
