"""Finding, downloading and parsing the Multi-Domain Sentiment Dataset (Blitzer, Dredze and Pereira 2007)."""

import hashlib
import re
import tarfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from dre_bench.protocol import InputError

URL = "https://www.cs.jhu.edu/~mdredze/datasets/sentiment/processed_acl.tar.gz"
_LINE = re.compile(r"((?:[^ ]+:\d+ +)*)#label#:(positive|negative)")
_WHERE = f"Get {URL}, unpack it, and give the folder that holds processed_acl/ as --data-dir."


@dataclass(frozen=True)
class Reviews:
    words: list[frozenset[str]]
    positive: list[bool]
    digest: str


@cache
def read_domain(domain: str, data_dir: Path | None) -> Reviews:
    """Read a domain's reviews, in an order that does not depend on their labels.

    A repeated review counts once, since its copies could fall on both sides of a split.
    """
    labels: dict[tuple[str, ...], bool] = {}
    digest = hashlib.sha256()
    for sentiment in ("negative", "positive"):
        name, content = _read(f"processed_acl/{domain}/{sentiment}.review", data_dir)
        digest.update(content)
        if not content.strip():
            raise InputError(f"{name} is empty. {_WHERE}")
        # Only a line feed ends a line: some tokens hold other control characters.
        for number, line in enumerate(content.decode("utf-8-sig", "replace").split("\n"), 1):
            if not line.strip():
                continue
            match = _LINE.fullmatch(line.strip(" \r"))
            if not match or match[2] != sentiment:
                raise InputError(f"{name}, line {number}: expected 'token:count ... #label#:{sentiment}'.")
            words = sorted({pair.rpartition(":")[0] for pair in match[1].split(" ") if pair})
            labels[tuple(words)] = sentiment == "positive"
    order = sorted(labels)
    return Reviews(list(map(frozenset, order)), [labels[words] for words in order], digest.hexdigest())


def download(url: str = URL, cache_dir: Path | None = None) -> Path:
    """Download the archive unless it is cached, and return its path. An incomplete download is not cached."""
    import pooch

    def fetch(url: str, output: str, owner: Any) -> None:
        pooch.HTTPDownloader(timeout=30)(url, output, owner)
        # No checksum is published, so read the archive through to see that it is complete.
        with tarfile.open(output, "r:gz") as archive:
            archive.getmembers()

    try:
        folder = cache_dir or pooch.os_cache("dre_bench")
        return Path(pooch.retrieve(url, None, "processed_acl.tar.gz", folder, downloader=fetch))
    except (OSError, EOFError, tarfile.TarError) as error:
        raise InputError(f"Cannot download the review data ({type(error).__name__}). {_WHERE}") from error


def _read(member: str, data_dir: Path | None) -> tuple[str, bytes]:
    name = member if data_dir is None else str(data_dir / member)
    try:
        if data_dir is not None:
            return name, Path(name).read_bytes()
        with tarfile.open(download()) as archive:
            stream = archive.extractfile(member)
            return name, stream.read() if stream else b""
    except (OSError, KeyError, EOFError, tarfile.TarError) as error:
        raise InputError(f"Cannot read {name} ({type(error).__name__}). {_WHERE}") from error
