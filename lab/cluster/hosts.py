"""The lab's hosts and their network, in namespaces of this process's own and without a guest."""

import ctypes
import os
import socket
import subprocess
from pathlib import Path

LAB = Path(__file__).resolve().parents[1]
RUN = Path("/run/lab")
HOSTS = 8

CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWUSER, CLONE_NEWNET = 1 << 17, 1 << 26, 1 << 28, 1 << 30
MS_BIND, MS_REC, MS_PRIVATE = 1 << 12, 1 << 14, 1 << 18
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, action: str) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), f"could not {action}: {os.strerror(ctypes.get_errno())}")


def mount(source: str, target: Path, kind: str = "", flags: int = MS_BIND) -> None:
    _check(_libc.mount(source.encode(), bytes(target), kind.encode(), ctypes.c_ulong(flags), None),
           f"mount {target}")


def _unshare() -> None:
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(CLONE_NEWUSER * (user != 0) | CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWNET),
           "make namespaces, for which an ordinary user needs user namespaces")
    if user != 0:
        for name, text in ("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map",
                                                                              f"0 {group} 1"):
            Path("/proc/self", name).write_text(text)
    mount("none", Path("/"), flags=MS_REC | MS_PRIVATE)


def _replace_dev() -> None:
    """The same devices, but with an empty /dev/infiniband."""
    real = RUN / "dev"
    real.mkdir()
    mount("/dev", real, flags=MS_BIND | MS_REC)
    mount("none", Path("/dev"), "tmpfs", 0)
    Path("/dev/infiniband").mkdir()
    for entry in real.iterdir():
        if entry.name != "infiniband":
            Path("/dev", entry.name).symlink_to(entry)


def enter() -> None:
    """Makes this process, which must have one thread, root on host 1. The host sees no change."""
    _unshare()
    socket.sethostname("host1")
    mount("none", RUN.parent, "tmpfs", 0)
    RUN.mkdir()
    mount("none", Path("/sys"), "sysfs", 0)
    _replace_dev()
    os.environ.update(PATH=f"{LAB}/guest/bin:{os.environ['PATH']}:/usr/sbin:/sbin",
                      RDMASCOPE_LAB_HOSTS=str(HOSTS), RDMASCOPE_LAB_FABRIC="model")
    subprocess.run(["lab-network", "create"], check=True, timeout=120)
