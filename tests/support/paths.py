"""Where things are, and where the tests are running."""

import os
from pathlib import Path

from machine import cache

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RDMASCOPE_BUILD") or CHECKOUT / "build/release").resolve()
RDMASCOPE = BUILD / "rdmascope"
OLD_TOOLS = BUILD / "libexec"
# The test device and the adapter model. Another build may use those of the release build.
TEST_TOOLS = Path(os.environ.get("RDMASCOPE_TEST_TOOLS") or BUILD).resolve()
LAB_CACHE = cache.directory()
EMULATED = BUILD.name == "emulated"

IN_GUEST = Path("/run/lab/control").is_dir()
HOSTS = int(os.environ["RDMASCOPE_LAB_HOSTS"]) if IN_GUEST else 1
ON_IWARP = IN_GUEST and os.environ["RDMASCOPE_LAB_FABRIC"] == "iwarp"
DRIVER = "siw" if ON_IWARP else "rxe"
