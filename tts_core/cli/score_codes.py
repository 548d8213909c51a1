from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import tts_core
from tts_core.base.errors import UserError
from tts_core.base.files import to_json, write_text
from tts_core.base.flags import Device, check_at_least
from tts_core.data.manifests import manifest_path, read_cuts

if TYPE_CHECKING:
    from lhotse.cut import Cut
    from torch import Tensor

    from tts_core.synthesizers.codec import Codec


@dataclass(frozen=True)
class Flags:
    """Measure codebook usage on the test cuts, and how well the first RVQ layer predicts the teacher's features."""

    model: str
    """A SpeechTokenizer bundle: a folder or a hub name."""
    manifest_dir: Path
    """The output of tts-core teacher-features."""
    output: Path | None = None
    """Also write the figures to this JSON file."""
    num_cuts: int = 300
    """The number of training cuts to fit the linear probe on, and also the number of test cuts to measure."""
    device: Device = "auto"

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_cuts")


def run(flags: Flags) -> None:
    import torch

    from tts_core.data.features import cut_audio
    from tts_core.data.teacher import teacher_array
    from tts_core.tasks.codec.measures import codebook_usage, probe

    codec = tts_core.load_codec(flags.model, device=flags.device)
    train, test = (
        list(islice(read_cuts(manifest_path(flags.manifest_dir, split)), flags.num_cuts)) for split in ("train", "test")
    )
    if not train or not test:
        raise UserError(f"{flags.manifest_dir} has no {'test' if train else 'training'} cuts")
    codes = torch.cat([codec.encode(cut_audio(cut, codec.sample_rate)) for cut in test], dim=1)
    usage = codebook_usage(codes, codec.arch.codebook_size)
    figures = {"num_cuts": len(test), "num_frames": codes.shape[1], "codebook_usage": usage}
    print(f"Codes in use in {codes.shape[1]} test frames, by layer: {' '.join(f'{share:.0%}' for share in usage)}")
    if first := teacher_array(test[0]):
        closeness = probe(*(_pairs(codec, cuts, first.shape[-1]) for cuts in (train, test)))
        figures |= closeness._asdict()
        print(
            f"A linear probe from the first layer explains {closeness.explained_variance:.1%} of the teacher's "
            f"variance, with a cosine of {closeness.cosine:.3f}"
        )
    else:
        print("The test cuts have no teacher features to compare the first layer with")
    if flags.output:
        write_text(flags.output, to_json(figures))


def _pairs(codec: "Codec", cuts: "list[Cut]", width: int) -> "Iterator[tuple[Tensor, Tensor]]":
    from tts_core.data.features import cut_audio
    from tts_core.data.teacher import check_teacher, load_teacher

    for cut in cuts:
        check_teacher(cut, codec.arch.frame_shift_s, width)
        yield codec.features(cut_audio(cut, codec.sample_rate), num_layers=1)[0], load_teacher(cut)
