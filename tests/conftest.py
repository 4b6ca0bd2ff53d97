"""What holds for every end-to-end test: its stage, its fixtures and a time limit."""

import os
import signal

import pytest

from support.fixtures import *  # noqa: F401,F403
from support.stages import (pytest_addoption, pytest_collection_modifyitems,  # noqa: F401
                            pytest_report_collectionfinish)
from support.wire import TOKEN

TIME_LIMIT_SECONDS = 120

# No test touches the token in the home folder of whoever runs it.
os.environ["RDMASCOPE_TOKEN"] = TOKEN


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    """Fails a test that takes too long. Only its body: an alarm in pytest's own code is fatal."""
    marker = item.get_closest_marker("time_limit")
    seconds = marker.args[0] if marker else TIME_LIMIT_SECONDS
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"the test took over {seconds} s"))
    signal.alarm(seconds)
    yield
    signal.alarm(0)
