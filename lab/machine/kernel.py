"""Debian's kernels, unpacked into the cache and never installed."""

import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

from . import LabError, cache, tools
from .archive import Archive

# The name on the command line: the metapackage, and the suites that hold it.
SOURCES = {
    "6.1": ("linux-image-amd64", ("bookworm", "bookworm-security")),
    "6.12": ("linux-image-6.12-amd64", ("bookworm", "bookworm-security")),
    "7": ("linux-image-amd64", ("trixie-backports",)),
}
UNUSED_MODULES = ("sound", "drivers/gpu", "drivers/media", "drivers/scsi", "drivers/usb",
                  "drivers/net/wireless", "drivers/net/ethernet")


@dataclass(frozen=True)
class Kernel:
    root: Path

    @property
    def image(self) -> Path:
        return self.root / "vmlinux"

    @property
    def modules(self) -> Path:
        return next((self.root / "lib/modules").iterdir())

    @property
    def release(self) -> str:
        return self.modules.name


def get(name: str) -> Kernel:
    return Kernel(cache.entry(f"kernel-{name}", lambda root: _fetch(name, root)))


def _fetch(name: str, root: Path) -> None:
    tools.say(f"fetching kernel {name} into {cache.directory()} (once)")
    metapackage, suites = SOURCES[name]
    scratch = root / "scratch"
    unpacked = scratch / "unpacked"
    archive = Archive(scratch, suites)
    images = archive.dependencies(metapackage, r"linux-image-\d\S+")
    if not images:
        raise LabError(f"{' and '.join(suites)} have no kernel behind {metapackage}")
    parts = archive.dependencies(images[0], r"linux-(?:base|binary|modules)-\d\S+")
    for package in (images[0], *parts):
        archive.unpack(package, unpacked)

    _decompress(next(path for path in unpacked.rglob("vmlinuz*") if path.is_file()), root)
    modules = next(unpacked.glob("**/lib/modules/*/kernel")).parent
    for folder in UNUSED_MODULES:
        shutil.rmtree(modules / "kernel" / folder, ignore_errors=True)
    (root / "lib/modules").mkdir(parents=True)
    modules.rename(root / "lib/modules" / modules.name)
    tools.output("depmod", "-b", root, modules.name)
    shutil.rmtree(scratch)


def _decompress(bz_image: Path, root: Path) -> None:
    """Takes the ELF kernel out of a bzImage: unpacking itself costs an emulated guest seconds."""
    image = bz_image.read_bytes()
    setup_sectors = image[0x1F1]
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (setup_sectors + 1) * 512 + offset
    payload = image[start:start + length - 4]  # The last four bytes hold the unpacked size.
    program = "xz" if payload.startswith(b"\xfd7zXZ") else "zstd"
    Kernel(root).image.write_bytes(tools.output(program, "-dc", stdin=payload))
