import hashlib
from collections.abc import Iterable
from pathlib import Path

import xxhash


def digest_files(paths: Iterable[Path], root: Path) -> dict[str, str]:
    """Return the digest of the content of each regular file in ``paths``, by its path relative to ``root``."""
    digests = {}
    for path in paths:
        if not path.is_dir():
            with path.open("rb") as file:
                digests[str(path.relative_to(root))] = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    return digests
