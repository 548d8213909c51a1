from dataclasses import dataclass

from hum import Hum

from tts_core.audio.config import MELS
from tts_core.checkpoint.spec import text_blueprint
from tts_core.data.speech_batch import SpeechCollator
from tts_core.models.layers import length_mask
from tts_core.text.tokenizer import Tokenizer
from tts_core.train.task import MODEL, Loss, Metric, Role, Task


@dataclass(frozen=True)
class HumArchitecture:
    vocab_size: int
    num_mels: int


class HumTask(Task):
    def __init__(self, flags):
        tokenizer, mel = Tokenizer.load(flags.data.tokens_path(None)), MELS["vocos"]
        arch = HumArchitecture(len(tokenizer.vocabulary), mel.num_mels)
        self.model = Hum(arch.vocab_size, arch.num_mels)
        self.roles = {MODEL: Role(self.model, flags.optim)}
        self.blueprint = text_blueprint("hum", arch, mel, tokenizer)
        self.collate = SpeechCollator(tokenizer, mel)

    def losses(self, nets, batch, step):
        real = length_mask(batch.num_frames, batch.mel.shape[1])
        errors = (nets[MODEL](batch.ids, batch.mel.shape[1]) - batch.mel).abs().mean(dim=-1)[real]
        yield Loss(MODEL, errors.mean(), {"loss": Metric(errors.sum(), len(errors))})

    def evaluate(self, batch):
        return next(self.losses({MODEL: self.model}, batch, 0)).metrics
