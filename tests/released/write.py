"""Write the folder of a new format version: `python -m tests.released.write tests/released/format_N`.

A released folder is never regenerated or edited: it stands for the files that users have. When a test of one fails,
mend the code. This script wrote the newest folder. For the next one, make it write what that format adds.
"""

import gzip
import json
import shutil
import sys
import tarfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import soundfile
import torch

from tests import tiny_tokens, tones
from tests.released import forward, stored
from tests.tones import command
from tts_core.models.aligner import AlignerArchitecture
from tts_core.models.cleaner import CleanerArchitecture
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.studio import jobs
from tts_core.studio.clips import Clip
from tts_core.studio.project import Project
from tts_core.studio.script import Script

TEXTS = ["bad cab.", "big bed.", "big cab.", "bad bed.", "a big bag.", "a bad dig."]
SPEAKERS = [{"speaker": "ann"}, {"speaker": "bob", "language": "en-GB"}]
UPDATES = 12  # past the EMA's first sample, so that the three sets of weights differ
_PERIOD = 251  # a prime, so that the rows of a matrix differ
_COMMON = (
    "--device cpu --num_workers 0 --max-cuts 2 --num-buckets 1 --base-lr 0.02 --decay none --average-period 0 "
    "--save-every-n-epochs 100 --sample-interval 0 --tensorboard False --oom-check False"
)
_NEW = "--size tiny --conditioning aligned --pitch-conditioning True --optimizer muon"
_ADAPTED = "--pretrained-model-path data/pretrained --decay-to-pretrained 0.01 --optimizer muon"
_LM = "--llm-model-name-or-path None --decoder-dim 8 --nhead 2 --num-decoder-layers 2"
_UNPADDED = "--layer 1 --pad-to-window False --device cpu"
_ALIGNING = "--keep-misfits True --device cpu"


def _run(kind, manifests, flags, bundle):
    return {"class": kind, "flags": f"{_COMMON} --manifest-dir data/{manifests} {flags}", "bundle": f"bundles/{bundle}"}


RUNS = {
    "f5_aligned": _run("F5Flags", "aligned", _ADAPTED, "f5_aligned"),
    "f5_padded": _run("F5Flags", "fbank", "--size tiny --default-num-steps 2", "f5_padded"),
    "token_f5": _run("F5Flags", "tokens", f"{_NEW} --use-cosyvoice-semantic-token True", "llm_f5"),
    "speech_lm": _run("LmFlags", "tokens", _LM, "llm_f5/llm"),
}
"""The runs whose files differ from the format before, each with the bundle that has its weights."""
OUTPUTS = ("guided_fit", "speech_lm", "phonemes", "kmeans_tokenizer", "manifests")
_KEPT = ("bundles", "checkpoints", "clips", "data", "exp", "expected", "studio", "forward.npz", "*.json", "*.tsv")
_ARCHIVED = ("**/*.pt", "**/*.safetensors", "studio/f5_tts/**/*")


def commands(*lines):
    for line in lines:
        command(*line.split())


def train(run, exp_dir):
    """No flag shrinks the prosody network. So the large tensors are made to repeat, and keep their true shapes."""
    stored.train(run, "--exp-dir", exp_dir, "--max-steps", UPDATES)
    for epoch in Path(exp_dir).glob("epoch-*.pt"):  # or an export would take that
        epoch.unlink()
    path = Path(exp_dir, f"checkpoint-{UPDATES}.pt")
    checkpoint = torch.load(path)
    for tensors in (checkpoint["model"], *checkpoint["optimizer"]["state"].values()):
        for name, tensor in tensors.items():
            if tensor.numel() > 4 * _PERIOD and name != "harmonics.ripples":
                tensor.copy_(tensor.flatten()[torch.arange(tensor.numel()) % _PERIOD].view_as(tensor))
    torch.save(checkpoint, path)
    return path


def write_corpus():
    Path("clips").mkdir()
    for number, text in enumerate(TEXTS):
        soundfile.write(f"clips/u{number}.wav", tones.speak(text, 16000), 16000)
    rows = [{"audio": f"clips/u{n}.wav", "text": each, **SPEAKERS[n % 2]} for n, each in enumerate(TEXTS)]
    Path("corpus.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    commands(
        "import-corpus corpus.jsonl --output-dir data/corpus",
        "split data/corpus/cuts.jsonl.gz --output-dir data/cuts --num-valid 1 --num-test 1",
    )


def write_base():
    with (
        mock.patch("tts_core.tasks.aligner.run.AlignerArchitecture", partial(AlignerArchitecture, dim=8)),
        mock.patch("tts_core.tasks.aligner.run.ROOM_DIM", 4),
        mock.patch("tts_core.tasks.guided_fit.task.GuidedFitArchitecture", partial(GuidedFitArchitecture, 4, 1)),
    ):
        commands(
            "features --manifest-dir data/cuts --output-dir base/fbank",
            "vocabulary data/corpus/cuts.jsonl.gz --output-dir base/lang --language en --all-phonemes True",
            "align --manifest-dir base/fbank --output-dir base/aligned --tokens base/lang/tokens.txt --max-steps 60 "
            f"--room-front-end True {_ALIGNING}",
            f"train-vocoder --manifest-dir base/fbank --output-dir base/vocoder --max-steps {UPDATES}",
        )
    flags = f"{_COMMON} --manifest-dir base/aligned {_NEW} --speaker-vectors True"
    train({"class": "F5Flags", "flags": flags}, "base/exp")
    with (
        mock.patch("tts_core.tasks.cleaner.run.CleanerArchitecture", partial(CleanerArchitecture, 4, 4)),
        mock.patch("tts_core.tasks.cleaner.run._MIN_CUT_S", 0),
    ):
        commands(
            "export --exp-dir base/exp",
            "pack-base --model base/exp/export --voices tenor=bob alto=ann --output-dir bundles/base",
            f"train-cleaner --manifest-dir data/cuts --output-dir bundles/base/cleaner --max-steps {UPDATES}",
        )


def write_data():
    tiny_tokens.save_whisper("whisper")
    like = "--pretrained-model-path data/pretrained"
    commands(
        "starting-point --data-dir data --language en --pretrained-model-path bundles/base",
        "clean --manifest-dir data/cuts --output-dir data/cleaned --every-clip True --base data/pretrained",
        f"features --manifest-dir data/cleaned --output-dir data/fbank {like}",
        f"vocabulary data/corpus/cuts.jsonl.gz --output-dir data/lang --language en {like}",
        "align --manifest-dir data/fbank --output-dir data/aligned --tokens data/lang/tokens.txt --max-steps 4 "
        f"{_ALIGNING} {like}",
        f"train-vocoder --manifest-dir data/fbank --output-dir data/vocoder {like}",
        "corpus-page --data-dir data --quality False",
        f"teacher-features --manifest-dir data/cuts --output-dir data/teacher --teacher whisper {_UNPADDED}",
        f"kmeans-tokenizer --manifest-dir data/aligned --output-dir kmeans --encoder whisper --num-codes 6 {_UNPADDED}",
        "semantic-tokens --manifest-dir data/aligned --output-dir data/tokens --semantic-tokenizer kmeans --device cpu",
    )


def write_models():
    for name, run in RUNS.items():
        exp_dir = "exp" if name == "f5_aligned" else f"runs/{name}"
        Path("checkpoints", name).mkdir(parents=True)
        shutil.copy(train(run, exp_dir), f"checkpoints/{name}")
    Path("lexicon.tsv").write_text("word\tpronunciation\nzoo\tbad cab\n")
    commands(
        f"export --exp-dir exp --iter {UPDATES} --lexicon lexicon.tsv",
        "export --exp-dir exp --output-dir bundles/f5_aligned",
        "export --exp-dir runs/f5_padded --output-dir bundles/f5_padded",
        "export --exp-dir runs/token_f5",
        "export --exp-dir runs/speech_lm",
    )
    shutil.rmtree("bundles/llm_f5")  # so far only its tokenizer, which the export brings back
    commands(
        "export --llm runs/speech_lm/export --flow runs/token_f5/export --output-dir bundles/llm_f5",
        f"distill {stored.DISTILLING} --exp-dir exp/distill/1 --output-dir exp/export --max-steps 2 --base-lr 0.02",
    )


def write_studio():
    project = Project(Path("studio").resolve())
    project.set_up("en-GB")
    shutil.copy("clips/u0.wav", "studio/recordings/take-0001.wav")
    project.table.write(
        [
            Clip("take-0001", "take-0001.wav", 0.05, 0.7, TEXTS[0], is_machine_made=True, is_kept=True),
            Clip("take-0002", "take-0001.wav", draft=TEXTS[1], note="It is too quiet."),
        ]
    )
    Script(project).set_consent("I agree.")
    Script(project).add("A big bag is in the cab.")
    jobs.run(project.recipe, "./run.sh", *stored.NO_STAGE, "--distill-steps", "1")


def write_expected():
    Path("expected").mkdir()
    for name in OUTPUTS:
        np.savez_compressed(f"expected/{name}.npz", **stored.outputs(name, Path()))
    np.savez_compressed("forward.npz", **forward.passes(Path(), forward.OWN_BUNDLES["format_3"]))
    Path("runs.json").write_text(json.dumps(RUNS, indent=2) + "\n")
    Path("sizes.json").write_text(json.dumps(stored.named_sizes()) + "\n")


def keep(folder):
    """Moves what the tests open into `folder`."""
    for name in ("data/aligned/aligner", "data/corpus", "exp/log", "exp/distill/1/log"):
        shutil.rmtree(name)
    for pattern in ("data/aligned/suspects.tsv", "data/corpus.html", "exp/**/[be]*.pt", "exp/**/.lock"):
        for path in list(Path().glob(pattern)):
            path.unlink()
    folder.mkdir()
    for path in [path for pattern in _KEPT for path in Path().glob(pattern)]:
        shutil.move(path, folder)


def check_no_paths(folder):
    for path in filter(Path.is_file, folder.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for place in (Path.cwd(), Path.home(), Path(__file__), Path(sys.prefix)):
            assert bytes(Path(*place.parts[:2])) not in content, f"{path} names a folder of this machine"


def archive(folder):
    """Most weights are there several times, and one archive holds them once. It also hides the recipe from linters."""
    paths = sorted(path for pattern in _ARCHIVED for path in folder.glob(pattern) if path.is_file())
    anonymous = {"uid": 0, "gid": 0, "uname": "", "gname": "", "mtime": 0}
    with tarfile.open(folder / stored.ARCHIVE, "w:xz", preset=8) as tar:
        for path in paths:
            tar.add(path, path.relative_to(folder), filter=lambda member: member.replace(**anonymous, deep=False))
            path.unlink()


def main(target):
    if target.exists():
        raise SystemExit(f"{target} exists, and a released folder is never written again")
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_corpus()
        write_base()
        write_data()
        # Checkpoints record their flags and the place of their tokenizer, so the runs see only relative paths.
        stored.replace_in_manifests(Path(), bytes(Path.cwd()) + b"/", b"./")
        stored.replace_in_manifests(Path(), b'"./kmeans"', b'"./bundles/llm_f5/semantic_tokenizer"')
        shutil.copytree("kmeans", "bundles/llm_f5/semantic_tokenizer")
        write_models()
        write_studio()
        write_expected()
        stored.replace_in_manifests(Path(), b'"./', b'"' + stored.ROOT + b"/")
        keep(kept := Path("kept"))
        check_no_paths(kept)
        archive(kept)
        shutil.copytree(kept, target)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
