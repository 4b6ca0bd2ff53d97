"""What each release wrote and promised: its results, its plans, its options and its manual.

The results come from the lab's 7.x guest. Never regenerate them; add a folder for each release.
"""

from .paths import CHECKOUT

RELEASES = sorted((CHECKOUT / "tests/fixtures/releases").iterdir())


def files(pattern):
    return [path for release in RELEASES for path in sorted(release.glob(pattern))]


def name_of(path):
    return "/".join(path.relative_to(RELEASES[0].parent).parts)
