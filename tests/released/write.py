"""Write the folder of a new format version: `python -m tests.released.write tests/released/format_N`.

A released folder is never regenerated or edited: it stands for the files that users have. When a test of one fails,
mend the code. This script serves to add the next version's folder, beside the old ones.
"""

import gzip
import json
import shutil
import sys
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import soundfile
import torch

from tests import tiny_tokens, tones
from tests.released import stored
from tests.tones import command
from tts_core.models.aligner import AlignerArchitecture

TEXTS = ["ab cd.", "dc ba.", "ca db.", "bd ac.", "ad bc.", "cb da."]
UPDATES = 12  # past the EMA's first sample, so that the three sets of weights differ
_COMMON = (
    "--device cpu --num_workers 0 --max-cuts 2 --num-buckets 1 --base-lr 0.02 --decay none --average-period 0 "
    "--save-every-n-epochs 100 --sample-interval 0 --tensorboard False --oom-check False"
)
_F5 = "--size tiny --vocoder griffin-lim"
_TOKEN_F5 = f"{_F5} --use-cosyvoice-semantic-token True"
_VOCODER = "--crop-samples 2048 --discriminator-channels 1"
_CODEC = (
    "--n-filters 2 --strides 10 8 4 --dimension 4 --lstm-layers 1 --n-q 2 --codebook-size 4 --crop-duration 0.14 "
    "--discriminator-channels 1 --base-lr 0.003"
)
_LM = "--llm-model-name-or-path None --decoder-dim 8 --nhead 2 --num-decoder-layers 2 --tokens data/subwords/tokens.txt"


def _run(kind, manifests, flags, bundle):
    return {"class": kind, "flags": f"{_COMMON} --manifest-dir data/{manifests} {flags}", "bundle": f"bundles/{bundle}"}


RUNS = {
    "f5_aligned": _run("F5Flags", "aligned", f"{_F5} --conditioning aligned", "f5_aligned"),
    "f5_padded": _run(
        "F5Flags", "fbank", f"{_F5} --store-prompt False --average-period 2 --ema-decay 0.9", "f5_padded"
    ),
    "token_f5": _run("F5Flags", "tokens", _TOKEN_F5, "llm_f5"),
    "speech_lm": _run("LmFlags", "tokens", _LM, "llm_f5/llm"),
    "tacotron": _run("TacotronFlags", "fbank", "--size tiny --vocoder griffin-lim", "tacotron"),
    "vocoder": _run("VocoderFlags", "fbank", f"{_VOCODER} --generator vocos-tiny", "vocos"),
    "speech_tokenizer": _run("CodecFlags", "teacher", _CODEC, "token_f5/semantic_tokenizer"),
}
"""Those whose checkpoints are kept, each with the bundle that has its weights."""


def write_data():
    Path("clips").mkdir()
    for number, text in enumerate(TEXTS):
        soundfile.write(f"clips/u{number}.wav", tones.speak(text, 16000), 16000)
    rows = [
        {"audio": f"clips/u{n}.wav", "text": each, "speaker": ("ann", "bob")[n % 2]} for n, each in enumerate(TEXTS)
    ]
    Path("corpus.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    tiny_tokens.save_hubert("hubert", num_conv_pos_embeddings=8)
    for line in (
        "import-corpus corpus.jsonl --output-dir corpus",
        "split corpus/cuts.jsonl.gz --output-dir cuts --num-valid 1 --num-test 1",
        "features --manifest-dir cuts --output-dir data/fbank",
        "vocabulary corpus/cuts.jsonl.gz --output-dir data/lang",
        "vocabulary corpus/cuts.jsonl.gz --output-dir data/subwords --frontend sentencepiece",
        "teacher-features --manifest-dir cuts --output-dir data/teacher --teacher hubert --device cpu",
        "kmeans-tokenizer --manifest-dir cuts --output-dir kmeans --encoder hubert --layer 1 --num-codes 6",
        "semantic-tokens --manifest-dir data/fbank --output-dir data/tokens --semantic-tokenizer kmeans --device cpu",
    ):
        command(*line.split())
    small = partial(AlignerArchitecture, dim=8, duration_depth=1)
    with mock.patch("tts_core.tasks.aligner.run.AlignerArchitecture", small):
        folders = ("--manifest-dir", "data/fbank", "--output-dir", "data/aligned")
        command("align", *folders, "--tokens", "data/lang/tokens.txt", "--max-steps", 60, "--device", "cpu")


def train_and_export(name, run, bundle):
    stored.train(run, "--exp-dir", f"exp/{name}", "--max-steps", UPDATES)
    command("export", "--exp-dir", f"exp/{name}", "--output-dir", bundle)


def write_models():
    nested = ("token_f5", "speech_lm", "speech_tokenizer")
    for name, run in RUNS.items():
        train_and_export(name, run, f"parts/{name}" if name in nested else run["bundle"])
        Path("checkpoints", name).mkdir(parents=True)
        shutil.copy(f"exp/{name}/checkpoint-{UPDATES}.pt", f"checkpoints/{name}")
    shutil.rmtree("bundles/llm_f5")  # so far only its tokenizer, which the export brings back
    command("export", "--llm", "parts/speech_lm", "--flow", "parts/token_f5", "--output-dir", "bundles/llm_f5")

    folders = ("--manifest-dir", "data/fbank", "--output-dir", "data/codes")
    command("semantic-tokens", *folders, "--semantic-tokenizer", "parts/speech_tokenizer", "--device", "cpu")
    for name, kind, manifests, flags in (
        ("token_f5", "F5Flags", "codes", f"{_TOKEN_F5} --conditioning aligned --store-prompt False"),
        ("bigvgan", "VocoderFlags", "fbank", f"{_VOCODER} --generator bigvgan-tiny --base-lr 0.003"),
    ):
        train_and_export(f"only_{name}", _run(kind, manifests, flags, name), f"bundles/{name}")
    shutil.rmtree("data/codes")
    torch.save(tiny_tokens.s3().state_dict(), "s3.pt")
    command("import-model", "s3.pt", "--output-dir", "bundles/s3tokenizer")


def write_expected(scratch):
    Path("expected").mkdir()
    for name in stored.OUTPUTS:
        np.savez_compressed(f"expected/{name}.npz", **stored.outputs(name, Path(), scratch / name))
    np.savez_compressed("expected/manifests.npz", **stored.manifest_arrays(Path()))
    Path("runs.json").write_text(json.dumps(RUNS, indent=2) + "\n")
    Path("sizes.json").write_text(json.dumps(stored.named_sizes()) + "\n")


def check_no_paths(folder):
    for path in filter(Path.is_file, folder.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for place in (Path.cwd(), Path.home(), Path(__file__), Path(sys.prefix)):
            assert bytes(Path(*place.parts[:2])) not in content, f"{path} names a folder of this machine"


def main(target):
    if target.exists():
        raise SystemExit(f"{target} exists, and a released folder is never written again")
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_data()
        # Checkpoints record their flags and the place of their tokenizer, so the runs see only relative paths.
        stored.replace_in_manifests(Path(), bytes(Path.cwd()) + b"/", b"./")
        stored.replace_in_manifests(Path(), b'"./kmeans"', b'"./bundles/llm_f5/semantic_tokenizer"')
        shutil.copytree("kmeans", "bundles/llm_f5/semantic_tokenizer")
        write_models()
        write_expected(Path(scratch, "outputs"))
        stored.replace_in_manifests(Path(), b'"./', b'"' + stored.ROOT + b"/")
        shutil.rmtree("data/aligned/aligner")
        Path("data/aligned/suspects.tsv").unlink()
        Path("kept").mkdir()
        for name in ("bundles", "checkpoints", "clips", "data", "expected", "runs.json", "sizes.json"):
            shutil.move(name, "kept")
        shutil.copytree("kept", target)
        check_no_paths(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
