"""What holds for every end-to-end test: a time limit, no leftovers, and --full."""

import signal
from collections import Counter

import pytest

from support import process, tool

TIME_LIMIT_SECONDS = 120
# Each is a marker. Where a test has several, the first one here decides.
MARKED_STAGES = ("boots", "newest", "two_cpus")
IWARP_STAGES = {"default": "iwarp", "two_cpus": "iwarp_two_cpus"}
# The full run repeats these files on Soft-iWARP.
ON_BOTH_FABRICS = ("lab/test_traffic*.py", "lab/test_connect*.py", "lab/test_startup.py",
                   "lab/test_cmtime.py", "lab/test_ucmatose.py")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")
    parser.addoption("--on-iwarp", action="store_true", help="Soft-iWARP in place of Soft-RoCE")
    parser.addoption("--stage", choices=("default", *MARKED_STAGES, *IWARP_STAGES.values()),
                     help="only the lab tests for one guest, or those that boot their own")
    parser.addoption("--shard", default="1/1", metavar="I/N",
                     help="only every Nth of the chosen tests, from the Ith")


def stages_of(item):
    stage = next((name for name in MARKED_STAGES if item.get_closest_marker(name)), "default")
    on_iwarp = [IWARP_STAGES[stage]] if stage in IWARP_STAGES else []
    if item.get_closest_marker("iwarp") or item.config.getoption("on_iwarp"):
        return on_iwarp
    is_repeated = item.config.getoption("full") and any(map(item.path.match, ON_BOTH_FABRICS))
    return [stage, *on_iwarp] if is_repeated else [stage]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    def wanted(item):
        if item.get_closest_marker("full") and not config.getoption("full"):
            return False
        return config.getoption("stage") in (None, *stages_of(item))

    shard, shards = map(int, config.getoption("shard").split("/"))
    chosen = list(filter(wanted, items))[shard - 1::shards]
    config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
    items[:] = chosen


def pytest_report_collectionfinish(config, items):
    """Tells lab/test which guests to boot, and for how many tests."""
    if config.getoption("collectonly"):
        needs = Counter(stage for item in items for stage in stages_of(item))
        needs.update("peers" for item in items if item.get_closest_marker("peers"))
        return "needs: " + " ".join(f"{name}={count}" for name, count in needs.items())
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
