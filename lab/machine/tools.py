"""The host's programs that the lab calls."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import CHECKOUT, LabError

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NEEDED = ("qemu-system-x86_64", "busybox", "cpio", "depmod", "xz", "zstd", "ip", "rdma", "nft",
          "setpriv", "ibv_devinfo")


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def find(name: str) -> str | None:
    """Looks in the sbin directories too, which an ordinary user's PATH lacks."""
    return shutil.which(name, path=f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}")


def output(name: str, *arguments: str | Path, cwd: Path | None = None, stdin: bytes = b"") -> bytes:
    """Runs a program and returns its standard output."""
    command = [find(name) or name, *map(str, arguments)]
    try:
        done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, timeout=1200)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LabError(f"could not run {name}: {error}") from error
    if done.returncode != 0:
        raise LabError(f"{' '.join(command)} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def run_script(name: str, *arguments: str) -> None:
    """Runs one of the project's scripts, keeping standard output for the guest's command."""
    script = CHECKOUT / "scripts" / name
    if subprocess.run([script, *arguments], stdout=sys.stderr).returncode != 0:
        raise LabError(f"scripts/{name} failed")


def install_missing() -> None:
    if not all(map(find, NEEDED)):
        run_script("setup", "lab")
