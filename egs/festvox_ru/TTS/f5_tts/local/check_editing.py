"""Change one word in each of some held-out recordings, and measure whether it is heard, and what quality is lost."""

import json
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import soundfile
import torch
from lhotse import CutSet

import tts_core
from tts_core.recipe import parse_flags

# Whole words of five letters or more, in lower case, which leaves out names.
WORD = re.compile(r"(?<![\w-])[а-яё]{5,}(?![\w-])")


@dataclass(frozen=True)
class Flags:
    model: str = "exp/export"
    cuts: Path = Path("../data/cuts/cuts_test.jsonl.gz")
    output_dir: Path = Path("exp/infer/edits")
    num_sentences: int = 20
    asr: str = "openai/whisper-small"


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower().replace("ё", "е"))


def change_a_word(text: str, all_texts: list[str]) -> tuple[str, str]:
    """Returns the text with a random word replaced by one from another held-out sentence, and that new word.

    The new word starts differently. If possible it ends in the same two letters, so that it tends to fit the grammar.
    """
    rng = random.Random(text)
    old = rng.choice(list(WORD.finditer(text)))
    words = sorted(set(WORD.findall(" ".join(all_texts))))
    words = [word for word in words if word[:2] != old[0][:2] and words_of(word)[0] not in words_of(text)]
    new = rng.choice([word for word in words if word[-2:] == old[0][-2:]] or words)
    return text[: old.start()] + new + text[old.end() :], new


@torch.inference_mode()
def mean_quality(paths: list[Path]) -> float:
    """The corpus has the 16 kHz that Distill-MOS takes, and an edit keeps it."""
    import distillmos

    model = distillmos.ConvTransformerSQAModel().eval()
    return fmean(float(model(torch.from_numpy(soundfile.read(path, dtype="float32")[0])[None])) for path in paths)


def main(flags: Flags) -> None:
    voice, cuts = tts_core.load(flags.model), list(CutSet.from_file(flags.cuts))
    texts = [cut.supervisions[0].text for cut in cuts]
    rows, originals, outputs, new_words = [], [], [], {}
    for cut, text in list(zip(cuts, texts, strict=True))[: flags.num_sentences]:
        new_text, new_words[cut.id] = change_a_word(text, texts)
        originals.append(Path(cut.recording.sources[0].source))
        outputs.append(flags.output_dir / f"{cut.id}.wav")
        voice.edit(originals[-1], text, new_text).save(outputs[-1])
        rows.append(json.dumps({"id": cut.id, "text": new_text, "status": "ok"}) + "\n")
    (flags.output_dir / "results.jsonl").write_text("".join(rows))

    options = ["--asr", flags.asr, "--language", "ru", "--quality", "False"]
    subprocess.run(["tts-core", "score", flags.output_dir, *options], check=True)
    scored = json.loads((flags.output_dir / "score.json").read_text("utf-8"))["utterances"]
    missed = [each for each in scored if words_of(new_words[each["id"]])[0] not in words_of(each["hypothesis"])]
    for each in missed:
        print(f"{each['id']}: {new_words[each['id']]} is not in: {each['hypothesis']}")
    print(f"The new word is heard in {len(scored) - len(missed)} of {len(scored)} sentences")
    print(f"Distill-MOS: {mean_quality(originals):.2f} for the recordings, {mean_quality(outputs):.2f} after editing")


if __name__ == "__main__":
    main(parse_flags(Flags))
