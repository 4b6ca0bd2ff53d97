"""The code that has a branch for aarch64 compiles for it."""

import shutil

import pytest

from support.paths import CHECKOUT
from support.process import run_command

COMPILER = "aarch64-linux-gnu-g++"


@pytest.mark.full
@pytest.mark.skipif(not shutil.which(COMPILER), reason=f"{COMPILER} is not installed")
def test_aarch64_branches_compile(scratch):
    branching = [path for path in (CHECKOUT / "src").rglob("*.[hc]*")
                 if "__aarch64__" in path.read_text()]
    assert branching
    unit = scratch / "unit.cpp"
    unit.write_text("".join(f'#include "{path}"\n' for path in branching))
    # The libraries' headers are the same for every architecture.
    run_command(COMPILER, "-std=c++20", "-Wall", "-Werror", "-fkeep-inline-functions", "-c", unit,
                "-I", CHECKOUT / "src", "-idirafter", "/usr/include", "-o", scratch / "unit.o",
                deadline=110).expect(0)
