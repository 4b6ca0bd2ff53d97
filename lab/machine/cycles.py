"""The rate of the host's cycle counter, which an emulated guest reads as its own."""

import ctypes
import mmap
import platform
import time
from collections.abc import Callable

# rdtsc; shl rdx, 32; or rax, rdx; ret
READ_COUNTER = bytes.fromhex("0f31 48c1e220 4809d0 c3")


def kilohertz() -> int | None:
    """None where the counter cannot be read."""
    if platform.machine() != "x86_64":
        return None
    try:
        code = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE,
                         mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    except OSError:
        return None
    code.write(READ_COUNTER)
    read = ctypes.CFUNCTYPE(ctypes.c_uint64)(ctypes.addressof(ctypes.c_char.from_buffer(code)))
    first_time, first_count = _read_both(read)
    time.sleep(0.05)
    last_time, last_count = _read_both(read)
    return round((last_count - first_count) / (last_time - first_time) * 1e6)


def _read_both(read: Callable[[], int]) -> tuple[int, int]:
    """The time and the count, from the least disturbed of several tries."""
    tries = [(time.monotonic_ns(), read(), time.monotonic_ns()) for _ in range(20)]
    before, count, after = min(tries, key=lambda one: one[2] - one[0])
    return (before + after) // 2, count
