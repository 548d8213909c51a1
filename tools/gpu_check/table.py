"""Rendering performance.md from the stored records."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tools.gpu_check.benchmark import TARGETS
from tools.gpu_check.festvox import MODELS, TARGET_CER, TARGET_S, seconds_to_model
from tools.gpu_check.records import Record, Records


def page(names: Sequence[str], records: Records, is_rehearsal: bool) -> str:
    ran = [records[name] for name in names if not name.startswith("festvox-score")]
    machines = "; ".join(dict.fromkeys(record.machine for record in ran if record.machine)) or "Nothing has run yet"
    caveat = "This is a rehearsal at tiny sizes, not a measurement." if is_rehearsal else "The targets are for an H100."
    row_headings = "row|unit|ours|peer|ratio|target|met|peak GiB, ours / peer|warm-up s, ours / peer|waiting for data"
    model_headings = "model|in all, s|aligner, s|before and after the updates, s|updates|speaking, s|CER|WER|target|met"
    blocks = [
        "# Performance",
        f"{machines}. {caveat}",
        "## The benchmark",
        _table(row_headings, (_benchmark_row(row, records[f"bench-{row}"], is_rehearsal) for row in TARGETS)),
        "## Time to intelligible speech",
        _table(model_headings, (_model_row(model, records, is_rehearsal) for model in MODELS)),
        *_festvox_notes(records),
        "## Parts",
        _table("part|status|starts|ran on", (_part_row(name, records[name]) for name in names)),
    ]
    return "\n\n".join(blocks) + "\n"


def _table(headings: str, rows: Iterable[Sequence[str]]) -> str:
    """Returns a Markdown table. Short rows are filled with empty cells."""
    columns = headings.split("|")
    filled = ([*row, *[""] * (len(columns) - len(row))] for row in (columns, ["---"] * len(columns), *rows))
    return "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in filled)


def _target_met_cell(is_met: bool, is_rehearsal: bool) -> str:
    return "" if is_rehearsal else "yes" if is_met else "no"


def _benchmark_row(name: str, record: Record, is_rehearsal: bool) -> list[str]:
    target, row = TARGETS[name], record.figures
    if record.status != "done":
        return [f"`{name}`", "", "", "", record.status, str(target)]
    sides = ("ours", "peer")
    return [
        f"`{name}`",
        row["unit"],
        *(format(row[side], ",.0f" if row[side] >= 99.9 else "#.3g") for side in sides),
        f"{row['ratio']:.2f}",
        str(target),
        _target_met_cell(target.is_met(row), is_rehearsal),
        " / ".join(f"{row[f'{side}_peak_gib']:.2f}" for side in sides),
        " / ".join(f"{row[f'{side}_warm_up_s']:.1f}" for side in sides),
        "" if row["data_wait"] is None else f"{row['data_wait']:.1%}",
    ]


def _model_row(model: str, records: Records, is_rehearsal: bool) -> list[str]:
    train, speak, score = (records[f"festvox-{step}-{model}"] for step in ("train", "speak", "score"))
    if train.status != "done":
        return [f"`{model}`", train.status]
    total_s, wall_s, is_scored = seconds_to_model(records, model), train.figures["wall_s"], score.status == "done"
    cells = [
        f"`{model}`",
        f"{total_s:.0f}",
        f"{total_s - wall_s:.0f}" if model == "aligned" else "",
        f"{wall_s - train.figures['loop_s']:.0f}",
        f"{train.figures['updates']:,}",
        f"{speak.figures['wall_s']:.0f}" if speak.status == "done" else speak.status,
        *(f"{score.figures[rate]:.1%}" if is_scored else score.status for rate in ("cer", "wer")),
    ]
    if model == "aligned":
        cells.append(f"a CER of {TARGET_CER:.0%} in {TARGET_S} s")
        if is_scored:
            cells.append(_target_met_cell(score.figures["cer"] <= TARGET_CER and total_s <= TARGET_S, is_rehearsal))
    return cells


def _festvox_notes(records: Records) -> Iterable[str]:
    if (prepare := records["festvox-prepare"]).status == "done":
        yield f"Manifests, mels and the vocabulary took {prepare.figures['wall_s']:.0f} s, which are not counted."
    for model in MODELS:
        if (score := records[f"festvox-score-{model}"]).status == "done":
            figures = score.figures
            yield (
                f"`{model}`: {figures['num_utterances']} held-out sentences ({_counts(figures['counts'])}), recognised "
                f"by `{figures['asr']}`. The recordings, through the same vocoder, have a CER of "
                f"{figures['floor_cer']:.1%}."
            )


def _part_row(name: str, record: Record) -> list[str]:
    status = f"{record.status} {record.note}".strip()
    if outcomes := record.figures.get("outcomes"):
        status += f"; {_counts(Counter(outcomes.values()))}"
    return [name, status, str(record.num_starts or ""), record.machine]


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
