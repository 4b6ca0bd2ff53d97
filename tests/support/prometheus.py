"""Reading the file of --prometheus, once Debian's promtool has passed it."""

import functools
import subprocess

from .paths import CHECKOUT, IN_GUEST, LAB_CACHE


@functools.cache
def _promtool():
    if not IN_GUEST:
        subprocess.run([CHECKOUT / "lab/peers", "promtool"], stdout=subprocess.DEVNULL, check=True)
    return LAB_CACHE / "promtool/usr/bin/promtool"


def samples_in(text):
    """Each series with its value."""
    check = subprocess.run([_promtool(), "check", "metrics"], input=text, text=True,
                           capture_output=True, timeout=120)
    assert check.returncode == 0, check.stderr
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs), "a series stands twice"
    return {series: float(value) for series, value in pairs}


def values_of(samples, name, *labels):
    return [
        value for series, value in samples.items()
        if series.partition("{")[0] == f"rdmascope_{name}" and all(one in series for one in labels)]
