"""Using a released folder. write.py stores what these functions give, and the tests compare with that."""

import gzip
import shutil
import tarfile
from contextlib import ExitStack
from unittest import mock

import numpy as np
import soundfile
import torch
from torchaudio.functional import resample

import tts_core
from tts_core import recipe
from tts_core.checkpoint.bundle import read_bundle
from tts_core.data.features import cut_audio, cut_mel, stored_mel
from tts_core.data.manifests import read_cuts
from tts_core.data.pitch import PITCH, stored_pitch
from tts_core.data.teacher import load_teacher
from tts_core.models.bigvgan import BigVGANArchitecture
from tts_core.models.f5.architecture import SIZES as F5_SIZES
from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.guided_fit import GuidedFit
from tts_core.models.tacotron.architecture import SIZES as TACOTRON_SIZES
from tts_core.models.tacotron.architecture import TacotronArchitecture
from tts_core.models.vocos import VocosArchitecture
from tts_core.semantic.cuts import cut_tokens, tokenizer_of
from tts_core.semantic.tokenizer import load_tokenizer
from tts_core.specs.speech_lm import LmSpec
from tts_core.tasks.vocoder.build import GENERATORS

ROOT = b"@ROOT@"
"""Stands for the folder in the manifests' paths."""
ARCHIVE = "packed.tar.xz"
"""From format 3 on, the folder's weights and checkpoints, and its copy of a recipe."""


def replace_in_manifests(folder, old, new):
    for path in folder.glob("data/**/*.jsonl.gz"):
        path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()).replace(old, new), mtime=0))


def shrunk():
    """No flag makes these as small as the stored ones."""
    f5 = {"dim": 16, "depth": 1, "heads": 2, "head_dim": 4, "text_dim": 4, "text_depth": 1, "dropout": 0.0}
    tacotron = {**dict.fromkeys(TACOTRON_SIZES["tiny"], 4), "bank_size": 2}
    bigvgan = BigVGANArchitecture(8, (16, 16), (32, 32), "1", (3,), ((1, 3),))
    stack = ExitStack()
    stack.enter_context(mock.patch.dict(F5_SIZES, tiny=f5))
    stack.enter_context(mock.patch.dict(TACOTRON_SIZES, tiny=tacotron))
    stack.enter_context(
        mock.patch.dict(GENERATORS, {"vocos-tiny": VocosArchitecture(4, 8, 1), "bigvgan-tiny": bigvgan})
    )
    return stack


def named_sizes():
    """What a run gets from --size and --generator. `shrunk` hides a change to them, after which none would resume."""
    return {
        "f5": {name: vars(F5Architecture(1, **size)) for name, size in F5_SIZES.items()},
        "tacotron": {name: vars(TacotronArchitecture(1, **size)) for name, size in TACOTRON_SIZES.items()},
        "vocoder": {name: vars(each) for name, each in GENERATORS.items()},
    }


def train(run, *args):
    """As a train.py. `run` is an entry of runs.json."""
    flags = recipe.parse_flags(getattr(recipe, run["class"]), args=[*run["flags"].split(), *map(str, args)])
    with shrunk():
        recipe.run_training(flags)


def _clip(folder):
    return folder / "clips/u0.wav"


def _guided_fit(folder):
    """What its network predicts. The waveform is fitted by iterations, which magnify each CPU's own rounding."""
    vocoder = tts_core.load_vocoder(folder / "bundles/f5_aligned/vocoder")
    [network] = (each for each in vocoder.modules() if isinstance(each, GuidedFit))
    mel = torch.from_numpy(np.random.default_rng(0).normal(size=(1, 100, 8))).float()
    with torch.no_grad():
        return network(mel, guidance_only=True)._asdict()


def _speech_lm(folder):
    """As a folder of transformers. The logits show small changes, which greedy tokens hide."""
    import transformers

    lm = folder / "bundles/llm_f5/llm"
    chat = [{"role": "user", "content": "bad cab."}, {"role": "assistant", "content": "<|s_1|><|s_0|>"}]
    inputs = transformers.AutoTokenizer.from_pretrained(lm).apply_chat_template(chat, return_tensors="pt")
    with torch.no_grad():
        logits = transformers.AutoModelForCausalLM.from_pretrained(lm)(inputs["input_ids"]).logits
    return {"ids": inputs["input_ids"], "logits": logits}


def _phonemes(folder):
    """What an LM of phonemes is given for a text."""
    spec = LmSpec.of(read_bundle(folder / "bundles/llm_f5/llm"))
    return {"ids": spec.chat.tokenizer.encode("".join(spec.phonemizer.tokens("big bad cab."))).ids}


def _vocoder(name):
    def outputs(folder):
        mel = torch.from_numpy(np.load(folder / f"expected/{name}.npz")["mel"])
        return {"audio": tts_core.load_vocoder(folder / "bundles" / name, mel=name)(mel)}

    return outputs


def _speech_tokenizer(folder):
    codec = tts_core.load_codec(folder / "bundles/token_f5/semantic_tokenizer", device="cpu")
    codes = codec.encode(_clip(folder))
    return {"codes": codes, "audio": codec.decode(codes[:, :8]), "sample_rate": codec.sample_rate}


def _tokenizer(name):
    def outputs(folder):
        """The stored tokens are of audio that went to 24 kHz and back."""
        cut = next(iter(read_cuts(folder / "data/fbank/cuts_train.jsonl.gz")))
        audio = torch.from_numpy(soundfile.read(cut.recording.sources[0].source, dtype="float32")[0])
        tokenizer = load_tokenizer(read_bundle(folder / "bundles" / name), torch.device("cpu"))
        return {"tokens": tokenizer(resample(resample(audio, 16000, 24000), 24000, 16000))}

    return outputs


def _manifests(folder):
    """Of the first training cut, as training reads them."""
    fbank, aligned, tokens, teacher = (
        next(iter(read_cuts(folder / f"data/{name}/cuts_train.jsonl.gz")))
        for name in ("fbank", "aligned", "tokens", "teacher")
    )
    arrays = {
        "audio": cut_audio(teacher, 16000)[1000:1200],
        "mel": cut_mel(fbank, stored_mel(fbank)),
        "token_frames": [frames for _, frames in aligned.custom["token_frames"]],
        "speech_tokens": cut_tokens(tokens, tokenizer_of(tokens)[0]),
        "teacher_features": load_teacher(teacher),
    }
    if PITCH in aligned.custom:  # from format 2 on
        arrays["pitch"] = stored_pitch(aligned)
    return arrays


OUTPUTS = {
    "guided_fit": _guided_fit,
    "speech_lm": _speech_lm,
    "phonemes": _phonemes,
    "vocos": _vocoder("vocos"),
    "bigvgan": _vocoder("bigvgan"),
    "speech_tokenizer": _speech_tokenizer,
    "kmeans_tokenizer": _tokenizer("llm_f5/semantic_tokenizer"),
    "s3tokenizer": _tokenizer("s3tokenizer"),
    "manifests": _manifests,
}
"""Each is one pass on fixed inputs. forward.py has those of the models that speak."""

_PROMPT = {"prompt_audio": "clips/u0.wav", "prompt_text": "ab cd."}
SPEECH = {
    "f5_aligned": lambda load: load("f5_aligned").synthesize("bad cab.", num_steps=2),
    "lexicon": lambda load: load("f5_aligned").synthesize("zoo.", pitch=2),  # the vocabulary has neither z nor o
    "distilled": lambda load: load("distilled").synthesize("bad cab."),
    "f5_padded": lambda load: load("f5_padded").synthesize("bad cab.", **_PROMPT, duration=0.3, num_steps=2),
    "token_f5": lambda load: load("token_f5").convert("clips/u0.wav", num_steps=2),
    "llm_f5": lambda load: load("llm_f5").synthesize(
        "ab cd.", default_prompt=False, num_steps=2, top_k=1, repetition_penalty=1.5, max_new_tokens=8
    ),
    "tacotron": lambda load: load("tacotron").synthesize("bad.", speaker="bob", stop_threshold=0.999),
}
"""What these say may change with seeding, prompts and resampling, so it is not compared with the stored outputs."""

DISTILLING = (
    "--teacher bundles/f5_aligned --manifest-dir data/aligned --device cpu --max-cuts 2 --num-buckets 1 "
    "--sample-interval 0 --tensorboard False --oom-check False"
)
"""The flags with which release 0.2.0 made distilled_run/, in format_2/, and 0.3.0 made format_3/exp/distill/."""

NO_STAGE = ("--stage", "99", "--stop-stage", "99")
"""With these, a recipe's script only records and recalls its options."""


def outputs(name, folder):
    return {key: np.asarray(value) for key, value in OUTPUTS[name](folder).items()}


def open_copy(released, folder):
    """As its user had it. Training wants the aligner beside the manifests, and it is stored only once."""
    shutil.copytree(released, folder)
    if (folder / ARCHIVE).exists():
        with tarfile.open(folder / ARCHIVE) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4 on
            tar.extractall(folder)
    shutil.copytree(folder / "bundles/f5_aligned/aligner", folder / "data/aligned/aligner")
    replace_in_manifests(folder, ROOT, bytes(folder))
    return folder
