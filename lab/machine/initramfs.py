"""The guest's first file system: busybox, guest/init and the modules that reach the host."""

import hashlib
import lzma
import shutil
from pathlib import Path

from . import LAB, LabError, cache, tools
from .kernel import Kernel

# What every boot needs. The guest loads any other module on demand.
MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay", "dummy", "ib_uverbs", "rdma_ucm",
           "rdma_rxe")
INIT = LAB / "guest/init"


def get(kernel: Kernel) -> Path:
    recipe = hashlib.sha256(INIT.read_bytes() + Path(__file__).read_bytes()).hexdigest()[:12]
    name = f"initramfs-{kernel.release}-{recipe}"
    return cache.entry(name, lambda root: _build(kernel, root)) / "initramfs.cpio"


def _static_busybox() -> str:
    busybox = tools.find("busybox")
    if busybox and b"/ld-linux" in Path(busybox).read_bytes()[:4096]:
        tools.run_script("setup", "lab")
        busybox = tools.find("busybox")
    if not busybox:
        raise LabError("busybox is missing: install busybox-static")
    return busybox


def _modules_in_load_order(kernel: Kernel) -> list[Path]:
    wanted = list(MODULES)
    if (kernel.modules / "kernel/crypto/crc32_generic.ko").exists() or (
            kernel.modules / "kernel/crypto/crc32_generic.ko.xz").exists():
        wanted.insert(0, "crc32_generic")  # Older rxe asks for it by name, at run time.
    listing = tools.output("modprobe", "-C", "/dev/null", "-d", kernel.root, "-S", kernel.release,
                           "--show-depends", "-a", *wanted).decode()
    paths = [line.removeprefix("insmod ").strip() for line in listing.splitlines()
             if line.startswith("insmod ")]
    return [Path(path) for path in dict.fromkeys(paths)]


def _build(kernel: Kernel, root: Path) -> None:
    tree = root / "tree"
    for folder in ("bin", "modules"):
        (tree / folder).mkdir(parents=True)
    shutil.copy(_static_busybox(), tree / "bin/busybox")
    shutil.copy(INIT, tree / "init")
    for position, module in enumerate(_modules_in_load_order(kernel)):
        code = module.read_bytes()
        target = tree / "modules" / f"{position:02}-{module.name.removesuffix('.xz')}"
        target.write_bytes(lzma.decompress(code) if module.suffix == ".xz" else code)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    archive = tools.output("cpio", "-o", "-H", "newc", "-R", "0:0", cwd=tree, stdin=names.encode())
    (root / "initramfs.cpio").write_bytes(archive)
    shutil.rmtree(tree)
