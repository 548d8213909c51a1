import logging

from tts_core.data.manifests import read_cuts
from tts_core.tasks.starting_point import StartFlags, choose_start

Flags = StartFlags
_MIN_SPEECH_S = 30

log = logging.getLogger(__name__)


def run(flags: Flags) -> None:
    speech_s = sum(read_cuts(flags.data_dir / "corpus/cuts.jsonl.gz").durations())
    print(f"{choose_start(flags, speech_s).description}.")
    if speech_s < _MIN_SPEECH_S:
        log.warning(
            "%d s of speech is too little for a good voice: bring at least %d s, and two minutes if you can",
            speech_s,
            _MIN_SPEECH_S,
        )
