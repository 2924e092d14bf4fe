"""Parses offline W&B runs. The file format is private to W&B, so only tests and checks use this."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from wandb.proto.wandb_internal_pb2 import Record

BLOCK_SIZE, HEADER_SIZE = 32768, 7
FULL_CHUNK, LAST_CHUNK = 1, 4


def _parse_records(content: bytes) -> Iterator[Record]:
    offset, pending = HEADER_SIZE, b""
    while offset + HEADER_SIZE <= len(content):
        if BLOCK_SIZE - offset % BLOCK_SIZE < HEADER_SIZE:
            offset += BLOCK_SIZE - offset % BLOCK_SIZE
            continue
        _, length, record_type = struct.unpack_from("<IHB", content, offset)
        pending += content[offset + HEADER_SIZE : offset + HEADER_SIZE + length]
        offset += HEADER_SIZE + length
        if record_type in (FULL_CHUNK, LAST_CHUNK):
            yield Record.FromString(pending)
            pending = b""


def _parse_items(items: Any) -> dict[str, Any]:
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def read_offline_runs(output_dir: Path) -> list[SimpleNamespace]:
    runs = []
    for path in sorted(output_dir.glob("wandb/offline-run-*/*.wandb")):
        run = SimpleNamespace(directory=path.parent, config={}, history=[], summary={}, exit_code=None)
        run.record_types = set()
        for record in _parse_records(path.read_bytes()):
            record_type = record.WhichOneof("record_type")
            run.record_types.add(record_type)
            if record_type == "run":
                run.id, run.project, run.group = record.run.run_id, record.run.project, record.run.run_group
                run.tags = list(record.run.tags)
                run.config |= _parse_items(record.run.config.update)
            elif record_type == "history":
                run.history.append(_parse_items(record.history.item))
            elif record_type == "summary":
                run.summary |= _parse_items(record.summary.update)
            elif record_type == "exit":
                run.exit_code = record.exit.exit_code
        runs.append(run)
    return runs
