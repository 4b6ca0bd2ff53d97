"""QEMU's command line and process."""

import ctypes
import enum
import os
import platform
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from . import cache, cycles, initramfs, tools
from .kernel import Kernel

KERNEL_LINE = ("console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable no_timer_check "
               "cryptomgr.notests audit=0 nowatchdog dummy.numdummies=0")
KVM = ["-accel", "kvm", "-cpu", "host"]
# Without what is slow to emulate: byte-wise string copies, a fifth level of page tables, access
# guards, wide vectors and their state. Fixed addresses let QEMU reuse the code it has translated.
LEAN_CPU = ["-cpu", "max,-erms,-fsrm,-la57,-smap,-smep,-pku,-avx,-avx2,-fma,-f16c,-vaes,-xsave"]
LEAN_KERNEL_LINE = f"{KERNEL_LINE} norandmaps nokaslr init_on_alloc=0"
EMULATED = ["-accel", "tcg,thread=multi", *LEAN_CPU]
STEADY = ["-accel", "tcg", *LEAN_CPU, "-icount", "shift=3,sleep=on"]
COUNTED = ["-accel", "tcg", "-cpu", "max", "-icount", "shift=0,sleep=off"]
PR_SET_PDEATHSIG = 1


class Clock(enum.Enum):
    """What moves the guest's time."""

    HOST = enum.auto()
    STEADY = enum.auto()  # instructions, and the host's time while the guest is idle
    COUNTED = enum.auto()  # instructions alone


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    cpus: int
    memory: str
    clock: Clock


def start(machine: Machine, control: Path, shares: list[Path], log: IO[bytes]
          ) -> "subprocess.Popen[bytes]":
    """Boots a guest. Its console goes to control/console; a line on its stdin asks it to stop."""
    if machine.clock is Clock.COUNTED:
        command = _command(machine, COUNTED, KERNEL_LINE)
    elif machine.clock is Clock.STEADY:
        command = _command(machine, STEADY, LEAN_KERNEL_LINE)
    elif _kvm_works(machine.kernel):
        command = _command(machine, KVM, KERNEL_LINE)
    else:
        # On a busy host the guest's own calibration can leave its clock several times off.
        rate = cycles.kilohertz()
        command = _command(machine, EMULATED, f"{LEAN_KERNEL_LINE} tsc_early_khz={rate or 0}")
    command += ["-chardev", f"file,id=console,path={_escaped(control / 'console')}",
                "-serial", "chardev:console", "-serial", "stdio"]
    command += _share("root", Path("/"), ",readonly=on") + _share("control", control)
    for number, share in enumerate(shares):
        command += _share(f"share{number}", share)
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log,
                            bufsize=0, start_new_session=True, preexec_fn=_die_with_parent)


def _command(machine: Machine, accelerator: list[str], kernel_line: str) -> list[str]:
    return [str(tools.find("qemu-system-x86_64")), *accelerator, "-nodefaults", "-no-reboot",
            "-display", "none", "-nic", "none", "-smp", str(machine.cpus), "-m", machine.memory,
            "-kernel", str(machine.kernel.image), "-initrd", str(initramfs.get(machine.kernel)),
            "-append", kernel_line]


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def _share(tag: str, path: Path, extra: str = "") -> list[str]:
    return ["-fsdev",
            f"local,id={tag},path={_escaped(path)},security_model=none,multidevs=remap{extra}",
            "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _kvm_works(kernel: Kernel) -> bool:
    """Boots once to find out, since nested hosts can offer a /dev/kvm on which no guest runs."""
    if platform.machine() != "x86_64" or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False

    def probe(verdict: Path) -> None:
        machine = Machine(kernel, 2, "512M", Clock.HOST)
        command = _command(machine, KVM, f"{KERNEL_LINE} lab_probe=1")
        try:
            done = subprocess.run([*command, "-serial", "stdio"], stdin=subprocess.DEVNULL,
                                  capture_output=True, timeout=6, preexec_fn=_die_with_parent)
        except subprocess.TimeoutExpired:
            return
        if b"the guest runs" in done.stdout:
            (verdict / "works").touch()

    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return (cache.entry(f"kvm-{boot}", probe) / "works").exists()
