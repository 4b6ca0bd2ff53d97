"""serve leaves nothing behind on a real device."""

import pytest

from support.endurance import assert_stays_flat

SHORT = ("connect", "--connections", 3)
LONG = ("connect", "--connections", 1000, "--rate", 20, "--hold", "1m")


def test_killed_sessions_leave_it_flat():
    assert_stays_flat(3, SHORT, LONG)


@pytest.mark.full
@pytest.mark.time_limit(1200)
def test_two_hundred_sessions_leave_it_flat():
    assert_stays_flat(200, SHORT, LONG)
