"""The host's side of the lab: kernels, the initramfs and QEMU."""

from pathlib import Path

LAB = Path(__file__).resolve().parent.parent
CHECKOUT = LAB.parent


class LabError(Exception):
    """The lab itself failed, as opposed to the command that it ran."""
