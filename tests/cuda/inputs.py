"""The corpora and models that the scenarios start from, all made on the CPU."""

from dataclasses import dataclass
from pathlib import Path

import soundfile
import torch

from tests import tiny_codec, tiny_lm, tiny_tacotron, tiny_tokens, tones
from tests.cuda import training
from tests.cuda.comparing import CPU
from tests.shared import made_once, shared_folder
from tts_core.checkpoint.bundle import write_bundle
from tts_core.data.manifests import manifest_path, read_cuts, write_cuts

SPOKEN = "abc def ghi."
NUM_CODES = 16


@dataclass(frozen=True)
class Inputs:
    """Each is made when it is first asked for, so one that cannot be made fails only the tests that need it."""

    folder: Path

    @classmethod
    def shared(cls, tmp_path_factory, name):
        """Between the workers of one run of pytest, so that each input is made once."""
        return cls(shared_folder(tmp_path_factory) / name)

    def _made(self, name, make):
        return made_once(self.folder / name, make)

    @property
    def tones(self):
        """A data folder with cuts/, fbank/, lang/ and aligned/."""

        def make(folder):
            tones.prepare(tones.write_corpus(folder / "download", 10), folder)
            sources = (
                "--manifest-dir",
                folder / "fbank",
                "--tokens",
                folder / "lang/tokens.txt",
                "--track-pitch",
                True,
            )
            tones.command("align", *sources, "--output-dir", folder / "aligned", "--max-steps", 3, "--device", "cpu")

        return self._made("tones", make)

    @property
    def semantic(self):
        """For those cuts: hubert/, kmeans/, and their tokens/."""
        return self._made("semantic", lambda folder: tiny_tokens.prepare(self.tones, folder))

    @property
    def few_words(self):
        """Those tokens with transcripts of two words, which an LM's guidance can time."""

        def make(folder):
            for split in ("train", "valid"):
                cuts = list(read_cuts(manifest_path(self.semantic / "tokens", split)))
                for number, cut in enumerate(cuts):
                    cut.supervisions[0].text = "abc " * (3 + number) + "def def def"
                write_cuts(manifest_path(folder, split), cuts)

        return self._made("few-words", make)

    @property
    def codec_corpus(self):
        """With cuts/ and teacher/."""
        return self._made("codec-corpus", lambda folder: tiny_codec.attach(tiny_codec.write_corpus(folder)))

    @property
    def base_lm(self):
        return self._made("base-lm", tiny_lm.save_base)

    @property
    def recording(self):
        """Of SPOKEN."""
        name = "spoken.wav"
        return self._made("recording", lambda folder: soundfile.write(folder / name, tones.speak(SPOKEN), 24000)) / name

    @property
    def s3_tokenizer(self):
        def make(folder):
            torch.save(tiny_tokens.s3().state_dict(), folder / "model.pt")
            name = ("--s3-tokenizer-name", tiny_tokens.V2)
            tones.command("import-model", folder / "model.pt", *name, "--output-dir", folder / "export")

        return self._made("s3", make) / "export"

    def bundle(self, name):
        """Of one of the trainings; or `llm-f5`, which joins a random LM to a flow model."""
        name = "f5-aligned" if name == "mel-fit" else name  # that vocoder has no bundle, and needs a model's mels

        def make(folder):
            if name == "llm-f5":
                parts = ("--llm", _save_endless_lm(folder / "llm"), "--flow", self.bundle("f5-token"))
                tones.command("export", *parts, "--output-dir", folder / "export")
            elif name == "tacotron":  # a barely trained one would stop at once, or never
                write_bundle(folder / "export", tiny_tacotron.tiny_bundle(stop=-3))
            else:
                training.train(name, self, folder, CPU, "float32", "--max-steps", 2, "--oom-check", False)
                tones.command("export", "--exp-dir", folder)

        return self._made(f"bundle-{name}", make) / "export"


def _save_endless_lm(folder):
    """Its end token always scores 0, below the likeliest few, so that rounding does not change the speech's length."""
    tokenizer = tiny_lm.speech_tokenizer(NUM_CODES)
    network = tiny_lm.qwen2(len(tokenizer))
    network.get_output_embeddings().weight.data[tokenizer.convert_tokens_to_ids("<|im_end|>")] = 0
    tokenizer.save_pretrained(folder)
    network.save_pretrained(folder)
    return folder
