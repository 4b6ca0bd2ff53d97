"""Downloads and derived files, kept outside the checkout and shared by concurrent runs."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def directory() -> Path:
    """$RDMASCOPE_LAB_CACHE, or rdmascope-lab in the user's cache."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("RDMASCOPE_LAB_CACHE") or user_cache / "rdmascope-lab")
    path.mkdir(parents=True, exist_ok=True)
    return path.resolve()


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keeps other processes from making the entry `name` at the same time."""
    with open(directory() / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def entry(name: str, fill: Callable[[Path], None]) -> Path:
    """The directory `name`, made by `fill` on first use. It appears whole or not at all."""
    path = directory() / name
    if path.exists():
        return path
    with locked(name):
        if not path.exists():
            partial = directory() / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(path)
    return path
