from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError


@dataclass(frozen=True)
class Flags:
    """Judge a prepared corpus's sound and alignment. Write verdict.json, and corpus.html, which plays its clips."""

    data_dir: Path
    """The folder of prepare.sh. It has cuts/, and may have corpus/, cleaned/ and aligned/."""
    train_anyway: bool = True
    """With False, end with an error if the corpus cannot give a usable voice."""
    quality: bool = True
    """Predict the quality of five clips with Distill-MOS, which takes a few seconds."""


def run(flags: Flags) -> None:
    from tts_core.data.corpus.overview import survey
    from tts_core.evaluate.corpus_page import write_corpus_page
    from tts_core.evaluate.corpus_sound import measure_corpus
    from tts_core.evaluate.corpus_verdict import judge_corpus, measures_in_words

    overview = survey(flags.data_dir)
    sound = measure_corpus(overview, flags.quality)
    verdict = judge_corpus(overview, sound)
    page = write_corpus_page(flags.data_dir, overview, sound, verdict)
    for name, measures in (("Measured", sound.whole), *((f"  {name}", own) for name, own in sound.speakers.items())):
        if taken := [f"{title} {value}" for title, value in measures_in_words(measures).items() if value]:
            print(f"{name}: {', '.join(taken)}")
    print(*verdict.lines(), sep="\n", flush=True)
    if verdict.grade == "hopeless" and not flags.train_anyway:
        raise UserError(
            f"this corpus cannot give a usable voice: {page.resolve()} says why, and what to do. "
            "To go on all the same, run ./prepare.sh --train-anyway True"
        )
