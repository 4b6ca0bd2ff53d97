"""What holds for every end-to-end test: a time limit, no leftovers, and --full."""

import signal

import pytest

from support import process, tool

TIME_LIMIT_SECONDS = 120


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")
    parser.addoption("--stage", choices=("default", "newest", "boots"),
                     help="only the lab tests for one guest, or those that boot their own")


def stage_of(item):
    return next((name for name in ("boots", "newest") if item.get_closest_marker(name)), "default")


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        if item.get_closest_marker("full") and not config.getoption("full"):
            return False
        return config.getoption("stage") in (None, stage_of(item))

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


def pytest_report_collectionfinish(config, items):
    """Tells lab/test which guests to boot."""
    if config.getoption("collectonly"):
        peers = {"peers" for item in items if item.get_closest_marker("peers")}
        return f"needs: {' '.join(sorted({*map(stage_of, items), *peers}))}"
    return []


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    """Fails a test that takes too long. Only its body: an alarm in pytest's own code is fatal."""
    marker = item.get_closest_marker("time_limit")
    seconds = marker.args[0] if marker else TIME_LIMIT_SECONDS
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"the test took over {seconds} s"))
    signal.alarm(seconds)
    yield
    signal.alarm(0)


@pytest.fixture(autouse=True)
def no_leftovers():
    yield
    process.clean_up()


@pytest.fixture
def server():
    """A running `rdmascope serve`. For options or another host, make a tool.Server."""
    return tool.Server()


@pytest.fixture
def scratch():
    """Like tmp_path, but the ordinary user may write there too."""
    return process.scratch_directory()
