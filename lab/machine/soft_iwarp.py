"""Soft-iWARP's module. Debian ships its source and the kernel's headers, but leaves it unbuilt."""

import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath

from . import LabError, cache, tools
from .archive import Archive
from .kernel import SOURCES, Kernel

# The kernels that bookworm's compiler can build a module for.
KERNELS = ("6.1", "6.12")
DRIVER = PurePosixPath("drivers/infiniband/sw/siw")


def module(name: str, kernel: Kernel) -> Path:
    """siw.ko for `kernel`, which is called `name` on the command line."""
    return cache.entry(f"siw-{kernel.release}", lambda root: _build(name, kernel, root)) / "siw.ko"


def _build(name: str, kernel: Kernel, root: Path) -> None:
    tools.say(f"building Soft-iWARP for kernel {name} in {cache.directory()} (once)")
    tools.run_script("setup", "iwarp")
    scratch = root / "scratch"
    unpacked = scratch / "unpacked"
    archive = Archive(scratch, SOURCES[name][1])
    headers = f"linux-headers-{kernel.release}"
    try:
        parts = archive.dependencies(headers, r"linux-(?:headers|kbuild)-\d\S+")
    except LabError as error:
        raise LabError(f"the archive no longer has {headers}: delete {kernel.root} to fetch the "
                       "current kernel") from error
    for package in (headers, *parts, f"linux-source-{name}"):
        archive.unpack(package, unpacked)

    sources = unpacked / "usr/src"
    driver = scratch / "siw"
    _extract_driver(sources / f"linux-source-{name}.tar.xz", driver)
    # The packages name each other by the paths that they have when they are installed.
    (unpacked / "lib").mkdir(exist_ok=True)
    makefile = sources / headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{sources}/"))
    tools.output("make", f"-j{len(os.sched_getaffinity(0))}", "-C", sources / headers,
                 f"M={driver}", "CONFIG_RDMA_SIW=m", "KCFLAGS=-g0", "modules")
    (driver / "siw.ko").rename(root / "siw.ko")
    shutil.rmtree(scratch)


def _extract_driver(tarball: Path, destination: Path) -> None:
    """Stops reading after the driver's folder, since the whole takes over a gigabyte."""
    destination.mkdir()
    found = False
    with tarfile.open(tarball, "r|xz") as members:
        for member in members:
            path = PurePosixPath(member.name)
            if path.parent.parts[1:] == DRIVER.parts:
                found = True
                if content := members.extractfile(member):
                    (destination / path.name).write_bytes(content.read())
            elif found:
                return
    if not found:
        raise LabError(f"{tarball.name} has no {DRIVER}")
