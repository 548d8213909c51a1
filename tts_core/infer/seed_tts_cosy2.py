"""Requests from a split of yuekai/seed_tts_cosy2. Its parquet files are read directly, so no code of it runs."""

import hashlib
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from tts_core.base.errors import UserError, first_line, require
from tts_core.base.files import atomic_path
from tts_core.base.hub import find_folder
from tts_core.infer.request import Request
from tts_core.infer.request_files import MAX_REQUESTS

_TEXTS = ("id", "prompt_text", "target_text")
_AUDIO, _TOKENS = "prompt_audio", "prompt_audio_cosy2_tokens"


def read_split(dataset: str, split: str, prompt_dir: Path, num_workers: int, prefetch: int) -> list[Request]:
    """Returns the requests of a split, from a local folder or a hub name.

    The prompts are unpacked to `prompt_dir` by `num_workers` threads, each with `prefetch` rows in memory.
    """
    requests: list[Request] = []
    with ThreadPoolExecutor(max(1, num_workers)) as pool:
        for path in _files(dataset, split):
            for rows in _rows(path, max(1, num_workers) * max(1, prefetch)):
                requests += pool.map(partial(_request, path=path, prompt_dir=prompt_dir), rows)
                if len(requests) > MAX_REQUESTS:
                    raise UserError(f"split {split} of {dataset} holds over {MAX_REQUESTS:,} requests: divide it")
    if not requests:
        raise UserError(f"split {split} of {dataset} is empty")
    return requests


def _files(dataset: str, split: str) -> list[Path]:
    """Returns the split's files, named SPLIT-00000-of-00001.parquet or SPLIT.parquet, in data/ or at the top."""
    folder = find_folder(dataset, [f"data/{split}-*.parquet"], repo_type="dataset")
    splits: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("data/*.parquet")) or sorted(folder.glob("*.parquet")):
        splits.setdefault(re.sub(r"-\d+-of-\d+.*", "", path.stem), []).append(path)
    if split not in splits:
        there = f"; it has {', '.join(splits)}" if splits and Path(dataset).is_dir() else ""
        raise UserError(f"{dataset} has no data/{split}-*.parquet{there}: check --split-name and --dataset")
    if (total := re.search(r"-of-(\d+)", splits[split][0].stem)) and int(total[1]) != len(splits[split]):
        raise UserError(f"{dataset} has {len(splits[split])} files of {split}, not {int(total[1])}: download it again")
    return splits[split]


def _rows(path: Path, count: int) -> Iterator[list[dict[str, Any]]]:
    pyarrow, parquet = require("pyarrow", "llm"), require("pyarrow.parquet", "llm")
    try:
        with parquet.ParquetFile(path) as file:
            names = file.schema_arrow.names
            if missing := [name for name in (*_TEXTS, _AUDIO) if name not in names]:
                raise UserError(f"{path} has no column {missing[0]}; it has {', '.join(names)}")
            for batch in file.iter_batches(count, columns=[*_TEXTS, _AUDIO, *({_TOKENS} & set(names))]):
                yield batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{path} is not a parquet file ({first_line(error)}): download it again") from error


def _request(row: dict[str, Any], path: Path, prompt_dir: Path) -> Request:
    name, prompt_text, text = ("" if row[key] is None else str(row[key]).strip() for key in _TEXTS)
    content, tokens = row[_AUDIO].get("bytes") if isinstance(row[_AUDIO], dict) else None, row.get(_TOKENS) or []
    if not isinstance(content, bytes):
        raise UserError(f"{path}, id {name}: {_AUDIO} does not hold the bytes of an audio file")
    if not isinstance(tokens, list) or any(type(token) is not int for token in tokens):
        raise UserError(f"{path}, id {name}: {_TOKENS} is not a list of whole numbers")
    # Named by its content and written once, so that a rerun finds the same request.
    audio = prompt_dir / f"{hashlib.sha256(content).hexdigest()[:32]}.wav"
    if not audio.is_file():
        with atomic_path(audio) as unfinished:
            unfinished.write_bytes(content)
    return Request(name, text, audio, prompt_text or None, prompt_tokens=tuple(tokens) or None)
