"""Write the folder of a new format version: `python -m tests.released.write tests/released/format_N`.

A released folder is never regenerated or edited: it stands for the files that users have. When a test of one fails,
mend the code. This script wrote the newest folder. For the next one, make it write what that format adds,
and store the passes of forward.py for its bundles.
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

from tests import tiny_tokens, tones
from tests.released import stored
from tests.tones import command
from tts_core.models.aligner import AlignerArchitecture
from tts_core.models.guided_fit import GuidedFitArchitecture

TEXTS = ["ab cd.", "dc ba.", "ca db.", "bd ac.", "ad bc.", "cb da."]
UPDATES = 12  # past the EMA's first sample, so that the three sets of weights differ
_COMMON = (
    "--device cpu --num_workers 0 --max-cuts 2 --num-buckets 1 --base-lr 0.02 --decay none --average-period 0 "
    "--save-every-n-epochs 100 --sample-interval 0 --tensorboard False --oom-check False"
)
_F5 = "--size tiny --vocoder mel-fit --default-num-steps 3 --default-cfg-strength 1 --default-noise-scale 0.5"
_PITCH = "--conditioning aligned --pitch-conditioning True --default-contrast 1.2 --optimizer muon"
_LM = "--llm-model-name-or-path None --decoder-dim 8 --nhead 2 --num-decoder-layers 2 --tokens data/subwords/tokens.txt"
_UNPADDED = "--layer 1 --pad-to-window False --device cpu"


def _run(kind, manifests, flags, bundle):
    return {"class": kind, "flags": f"{_COMMON} --manifest-dir data/{manifests} {flags}", "bundle": f"bundles/{bundle}"}


RUNS = {
    "f5_aligned": _run("F5Flags", "aligned", f"{_F5} {_PITCH}", "f5_aligned"),
    "token_f5": _run("F5Flags", "tokens", f"{_F5} --use-cosyvoice-semantic-token True", "llm_f5"),
    "speech_lm": _run("LmFlags", "tokens", f"{_LM} --reads-prompt False", "llm_f5/llm"),
    "tacotron": _run("TacotronFlags", "phrases", "--size tiny --vocoder mel-fit --encoder-dropout 0.1", "tacotron"),
}
"""The runs whose files differ from the format before, each with the bundle that has its weights."""
OUTPUTS = ("guided_fit", "speech_lm", "kmeans_tokenizer", "manifests")


def write_data():
    Path("clips").mkdir()
    for number, text in enumerate(TEXTS):
        soundfile.write(f"clips/u{number}.wav", tones.speak(text, 16000), 16000)
    rows = [
        {"audio": f"clips/u{n}.wav", "text": each, "speaker": ("ann", "bob")[n % 2]} for n, each in enumerate(TEXTS)
    ]
    Path("corpus.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    tiny_tokens.save_whisper("whisper")
    for line in (
        "import-corpus corpus.jsonl --output-dir corpus",
        "split corpus/cuts.jsonl.gz --output-dir cuts --num-valid 1 --num-test 1",
        "features --manifest-dir cuts --output-dir data/fbank",
        "vocabulary corpus/cuts.jsonl.gz --output-dir data/lang --spell-out fr",
        "vocabulary corpus/cuts.jsonl.gz --output-dir data/subwords --frontend sentencepiece",
        f"teacher-features --manifest-dir cuts --output-dir data/teacher --teacher whisper {_UNPADDED}",
        f"kmeans-tokenizer --manifest-dir cuts --output-dir kmeans --encoder whisper --num-codes 6 {_UNPADDED}",
        "semantic-tokens --manifest-dir data/fbank --output-dir data/tokens --semantic-tokenizer kmeans --device cpu",
    ):
        command(*line.split())
    small = partial(AlignerArchitecture, dim=8, duration_depth=1)
    with mock.patch("tts_core.tasks.aligner.run.AlignerArchitecture", small):
        folders = ("--manifest-dir", "data/fbank", "--output-dir", "data/aligned", "--tokens", "data/lang/tokens.txt")
        command("align", *folders, "--max-steps", 60, "--keep-misfits", True, "--device", "cpu")
    command("phrases", "--manifest-dir", "data/aligned", "--output-dir", "data/phrases")


def write_models():
    with mock.patch("tts_core.tasks.guided_fit.task.GuidedFitArchitecture", partial(GuidedFitArchitecture, 4, 1)):
        command("train-vocoder", "--manifest-dir", "data/fbank", "--output-dir", "vocoder", "--max-steps", UPDATES)
    Path("lexicon.tsv").write_text("zoo\tbad cab\n")
    exports = {
        "f5_aligned": "--output-dir bundles/f5_aligned --corpus-vocoder vocoder --lexicon lexicon.tsv",
        "tacotron": "--output-dir bundles/tacotron",
    }
    for name, run in RUNS.items():
        stored.train(run, "--exp-dir", f"exp/{name}", "--max-steps", UPDATES)
        command("export", "--exp-dir", f"exp/{name}", *exports.get(name, f"--output-dir parts/{name}").split())
        Path("checkpoints", name).mkdir(parents=True)
        shutil.copy(f"exp/{name}/checkpoint-{UPDATES}.pt", f"checkpoints/{name}")
    shutil.rmtree("bundles/llm_f5")  # so far only its tokenizer, which the export brings back
    command("export", "--llm", "parts/speech_lm", "--flow", "parts/token_f5", "--output-dir", "bundles/llm_f5")

    folders = "--teacher bundles/f5_aligned --manifest-dir data/aligned --exp-dir exp/distilled"
    command("distill", *f"{_COMMON} {folders} --output-dir bundles/distilled --num-steps 1 --max-steps 2".split())


def write_expected():
    Path("expected").mkdir()
    for name in OUTPUTS:
        np.savez_compressed(f"expected/{name}.npz", **stored.outputs(name, Path()))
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
        write_expected()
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
