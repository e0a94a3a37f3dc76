"""Machine code on disk, so that the next process need not compile it again.

The cache only ever saves time: an entry that cannot be read, trusted or written is a miss. What it holds
gets run, so it is used only in a folder, and from files, that no other user can write.
"""

import contextlib
import hashlib
import os
import stat
import sys
from pathlib import Path

MOST_BYTES = 2**25

_SUFFIX = ".buffon-code"  # no other file in the folder is ever deleted
_SHARES = 16  # one for each first digit of a key, so that a write looks at only a few of the files
_BLOCK = 4096  # what even a small file takes on disk
_CHECKSUM_BYTES = 32


def source_digest(compiler: Path) -> bytes | None:
    """Identifies the code that turns a graph into machine code; None where there are no source files."""
    files = sorted([*compiler.glob("*.py"), *compiler.glob("backend/**/*.py")])
    return hashlib.sha256(b"\0".join(map(Path.read_bytes, files))).digest() if files else None


# Read on import: after an edit or an upgrade, the files no longer describe the code that is running.
_BACK_END = source_digest(Path(__file__).parents[1])


def folder() -> Path | None:
    """Where entries are kept. An empty `BUFFON_CACHE_DIR` turns the cache off."""
    place = os.environ.get("BUFFON_CACHE_DIR")
    if place is None:
        variable, default = {
            "win32": ("LOCALAPPDATA", "~/AppData/Local"),
            "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
        }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
        base = os.path.expanduser(os.environ.get(variable) or default)
        place = os.path.join(base, "buffon") if os.path.isabs(base) else ""
    return Path(os.path.expanduser(place)) if place and _BACK_END else None


def key_for(*description: object) -> str:
    return hashlib.sha256(repr((_BACK_END, description)).encode()).hexdigest()


def read(key: str) -> bytes | None:
    place = folder()
    try:
        if place is None or not _is_private(place.stat()):
            return None
        path = place / (key + _SUFFIX)
        with path.open("rb") as file:
            content = file.read() if _is_private(os.fstat(file.fileno())) else b""
    except OSError:
        return None
    checksum, entry = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, entry):  # LLVM ends the process on a damaged object file
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # the entries that were used longest ago are the first to go
    return entry


def write(key: str, entry: bytes) -> None:
    place, content = folder(), _checksum(key, entry) + entry
    room = MOST_BYTES // _SHARES - len(content) - _BLOCK
    if place is None or room < 0:
        return
    draft = place / f"{key}.{os.urandom(8).hex()}{_SUFFIX}"  # one that a kill leaves is trimmed in its turn
    try:
        place.mkdir(0o700, parents=True, exist_ok=True)
        if _is_private(place.stat()):
            _trim(place, key[0], room)
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content)
            draft.replace(place / (key + _SUFFIX))
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def _checksum(key: str, entry: bytes) -> bytes:
    return hashlib.sha256(key.encode() + entry).digest()


def _is_private(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # it has no such modes, and a user's profile is private
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _trim(place: Path, share: str, room: int) -> None:
    """Delete the least recently used entries of a share, until they take at most `room` bytes."""
    found = []
    for name in os.listdir(place):
        if name[0] == share and name.endswith(_SUFFIX):
            with contextlib.suppress(FileNotFoundError):  # another process may be trimming too
                status = os.stat(place / name)
                found.append((status.st_mtime_ns, status.st_size + _BLOCK, name))
    for _, size, name in sorted(found, reverse=True):
        room -= size
        if room < 0:
            (place / name).unlink(missing_ok=True)
