"""The classes that training scripts parse. Each joins a task's settings to the code that builds the task.

They stand apart from the settings because a task imports its settings, and no two modules may import each other.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tts_core.tasks.codec.config import CodecTaskConfig
from tts_core.tasks.distill.config import DistillTaskConfig
from tts_core.tasks.f5.config import F5TaskConfig
from tts_core.tasks.speech_lm.config import LmTaskConfig
from tts_core.tasks.tacotron.config import TacotronTaskConfig
from tts_core.tasks.vocoder.config import VocoderTaskConfig

if TYPE_CHECKING:
    from tts_core.runtime.distributed import World
    from tts_core.tasks.codec.task import CodecTask
    from tts_core.tasks.distill.task import DistillTask
    from tts_core.tasks.f5.task import F5Task
    from tts_core.tasks.speech_lm.task import LmTask
    from tts_core.tasks.tacotron.task import TacotronTask
    from tts_core.tasks.vocoder.task import VocoderTask


@dataclass(frozen=True, kw_only=True)
class F5Flags(F5TaskConfig):
    """Train F5-TTS."""

    def task(self, world: "World") -> "F5Task":
        from tts_core.tasks.f5.task import F5Task

        return F5Task(self, world)


@dataclass(frozen=True, kw_only=True)
class DistillFlags(DistillTaskConfig):
    """Teach an F5 model to sample in one step, or a few, without guidance. The defaults of --max-steps, --base-lr,
    --optimizer, --max-duration and --num-workers follow the teacher and the device: see docs/f5.md."""

    def task(self, world: "World") -> "DistillTask":
        from tts_core.tasks.distill.task import DistillTask

        return DistillTask(self, world)


@dataclass(frozen=True, kw_only=True)
class LmFlags(LmTaskConfig):
    """Train a language model to generate semantic tokens from text."""

    def task(self, world: "World") -> "LmTask":
        from tts_core.tasks.speech_lm.task import LmTask

        return LmTask(self, world)


@dataclass(frozen=True, kw_only=True)
class TacotronFlags(TacotronTaskConfig):
    """Train Tacotron with stepwise monotonic attention."""

    def task(self, world: "World") -> "TacotronTask":
        from tts_core.tasks.tacotron.task import TacotronTask

        return TacotronTask(self, world)


@dataclass(frozen=True, kw_only=True)
class VocoderFlags(VocoderTaskConfig):
    """Train or fine-tune a vocoder."""

    def task(self, world: "World") -> "VocoderTask":
        from tts_core.tasks.vocoder.task import VocoderTask

        return VocoderTask(self, world)


@dataclass(frozen=True, kw_only=True)
class CodecFlags(CodecTaskConfig):
    """Train SpeechTokenizer."""

    def task(self, world: "World") -> "CodecTask":
        from tts_core.tasks.codec.task import CodecTask

        return CodecTask(self, world)
