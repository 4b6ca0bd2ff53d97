"""Where each test runs: natively, on the adapter model, or in which of the lab's guests."""

import json
from collections import Counter, defaultdict

import pytest

# Each is a marker. Where a test has several, the first one here decides.
MARKED_STAGES = ("boots", "newest", "two_cpus")
IWARP_STAGES = {"default": "iwarp", "two_cpus": "iwarp_two_cpus"}
LAB_STAGES = ("default", *MARKED_STAGES, *IWARP_STAGES.values())
# The full run repeats these files on Soft-iWARP.
ON_IWARP_TOO = ("*/test_traffic*.py", "lab/test_connect*.py", "lab/test_startup.py",
                "lab/test_cmtime.py", "lab/test_ucmatose.py")


def in_the_lab(*values, **options):
    """A case of a test in tests/model that needs the kernel's RDMA, for the full run."""
    return pytest.param(*values, marks=[pytest.mark.kernel, pytest.mark.full], **options)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")
    parser.addoption("--on-iwarp", action="store_true", help="Soft-iWARP in place of Soft-RoCE")
    parser.addoption("--stage", choices=("host", "lab", *LAB_STAGES), default="host",
                     help="the tests that need no guest, all the others, or those of one guest")
    parser.addoption("--shard", default="1/1", metavar="I/N",
                     help="only every Nth of the chosen tests, from the Ith")


def stages_of(item):
    marked, is_full = item.get_closest_marker, item.config.getoption("full")
    if marked("full") and not is_full:
        return []
    if item.path.parent.name == "native":
        return ["host"]
    in_lab = next(filter(marked, MARKED_STAGES), "default")
    fits_iwarp = in_lab in IWARP_STAGES and not (marked("not_on_iwarp")
                                                 or "model" in item.fixturenames)
    on_iwarp = [IWARP_STAGES[in_lab]] if fits_iwarp else []
    if marked("iwarp") or item.config.getoption("on_iwarp"):
        return on_iwarp
    stages = [in_lab]
    if item.path.parent.name == "model" and not marked("kernel"):
        stages = ["host", in_lab] if is_full and marked("soft_roce_too") else ["host"]
    if not is_full:  # A guest on the host's clock takes both CPUs.
        return [stage for stage in stages if stage != "two_cpus"]
    return stages + on_iwarp if any(map(item.path.match, ON_IWARP_TOO)) else stages


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    stage = config.getoption("stage")
    chosen_stages = set(LAB_STAGES if stage == "lab" else [stage])

    def wanted(item):
        return not chosen_stages.isdisjoint(stages_of(item))

    shard, shards = map(int, config.getoption("shard").split("/"))
    chosen = list(filter(wanted, items))[shard - 1::shards]
    config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
    items[:] = chosen


def pytest_report_collectionfinish(config, items):
    """Tells lab/test which guests to boot, for how many tests of which files."""
    if config.getoption("stage") != "lab":
        return []
    needs = defaultdict(Counter)
    for item in items:
        for stage in set(stages_of(item)) - {"host"}:
            needs[stage][str(item.path)] += 1
    return f"needs: {json.dumps(needs)}"
