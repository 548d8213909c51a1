from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.flags import Device, check_at_least
from tts_core.data.manifests import Manifest, manifest_path, read_cuts
from tts_core.runtime.progress import with_progress
from tts_core.semantic.config import KMeansConfig

if TYPE_CHECKING:
    from lhotse.cut import Cut


@dataclass(frozen=True)
class Flags:
    """Cluster a speech encoder's features of the training cuts, and write the tokenizer as a bundle."""

    manifest_dir: Path
    """With the output of tts-core align, the codes follow the sounds, and hold less of the speaker."""
    output_dir: Path
    kmeans: KMeansConfig = field(default_factory=KMeansConfig)
    audio_minutes: float = 120.0
    """Minutes of audio to fit k-means on, from the start of the manifest. All its features are held in memory."""
    device: Device = "auto"

    def __post_init__(self) -> None:
        check_at_least(self, 0.01, "audio_minutes")


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import write_bundle
    from tts_core.data.features import cut_audio
    from tts_core.data.speech_batch import alignment, is_aligned
    from tts_core.runtime.devices import pick_device
    from tts_core.semantic.bundles import tokens_of
    from tts_core.semantic.encoder import SpeechEncoder, parse_layer
    from tts_core.semantic.extraction import MAX_CUT_S
    from tts_core.semantic.kmeans import fit_kmeans

    cuts = list(_first_cuts(read_cuts(manifest_path(flags.manifest_dir, "train")), 60 * flags.audio_minutes))
    encoder = SpeechEncoder.pretrained(
        flags.kmeans.encoder, parse_layer(flags.kmeans.layer), flags.kmeans.pad_to_window
    )
    tracked_cuts = with_progress(cuts, len(cuts), "cuts", "Encoding")
    recordings = (cut_audio(cut, encoder.sample_rate, MAX_CUT_S) for cut in tracked_cuts)
    alignments = list(map(alignment, cuts)) if all(map(is_aligned, cuts)) else []
    bundle = fit_kmeans(encoder.to(pick_device(flags.device)), recordings, flags.kmeans, alignments)
    write_bundle(flags.output_dir, bundle)
    print(f"Wrote {flags.output_dir}: {tokens_of(bundle)}, from {len(cuts)} cuts")


def _first_cuts(cuts: Manifest, duration_s: float) -> "Iterator[Cut]":
    for cut in cuts:
        yield cut
        if (duration_s := duration_s - cut.duration) <= 0:
            return
