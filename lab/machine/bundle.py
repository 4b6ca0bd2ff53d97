"""Sets of packages from Debian or conda-forge, which go into the cache and not into the system."""

import argparse
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import LabError, cache, tools
from .archive import Archive

NO_MICROMAMBA = 3


@dataclass(frozen=True)
class FromConda:
    packages: str

    def install(self, prefix: Path) -> None:
        tools.output("micromamba", "create", "--yes", "--prefix", prefix, "--root-prefix",
                     cache.directory() / "micromamba", "--override-channels", "--channel",
                     "conda-forge", *self.packages.split())


@dataclass(frozen=True)
class FromDebian:
    """They are only unpacked, and without their dependencies. The default suite is the host's."""

    packages: str
    suite: str = ""
    architecture: str = "amd64"
    finish: Callable[[Path], None] | None = None

    def install(self, prefix: Path) -> None:
        suite = self.suite or platform.freedesktop_os_release()["VERSION_CODENAME"]
        with tempfile.TemporaryDirectory() as scratch:
            archive = Archive(Path(scratch), (suite,), self.architecture)
            for package in self.packages.split():
                archive.unpack(package, prefix)
        if self.finish:
            self.finish(prefix)


Bundle = FromConda | FromDebian


def get(name: str, bundle: Bundle) -> Path | None:
    """Its directory, or None if it needs micromamba and there is none."""
    # A conda prefix cannot be moved, so a marker tells a whole one from a partial one.
    prefix = cache.directory() / name
    with cache.locked(name):
        if not (prefix / "installed").exists():
            if isinstance(bundle, FromConda) and not tools.find("micromamba"):
                tools.say(f"{name} comes from conda-forge, which needs micromamba")
                return None
            tools.say(f"installing {name} into {prefix} (once)")
            shutil.rmtree(prefix, ignore_errors=True)
            bundle.install(prefix)
            (prefix / "installed").touch()
    return prefix


def print_directories(description: str, bundles: dict[str, Bundle]) -> int:
    """The main function of a script that installs the bundles which its arguments name."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"{', '.join(bundles)}; all of them by default")
    names = parser.parse_args().names or list(bundles)
    if not set(names) <= set(bundles):
        parser.error(f"the names are {', '.join(bundles)}")
    try:
        for name in names:
            prefix = get(name, bundles[name])
            if prefix is None:
                return NO_MICROMAMBA
            print(prefix)
    except LabError as error:
        sys.exit(f"lab: {error}")
    return 0
