"""Each folder of src/ includes only the folders before it."""

import re

from support.paths import CHECKOUT

ORDER = ["base", "options", "stats", "host", "verbs", "wire", "result", "diagnosis", "cm",
         "profile", "memory", "datapath", "ports", "fabric", "experiments", "flow", "traffic",
         "benchmarks", "doctor", "catalog", "agent", "hosts", "judge", "rounds", "report", "compat",
         "app"]
SOURCE = CHECKOUT / "src"


def includes():
    for path in sorted(SOURCE.rglob("*.[hc]*")):
        for included in re.findall(r'^#include "([^"]+)"', path.read_text(), re.MULTILINE):
            yield path.relative_to(SOURCE), included.split("/")[0]


def test_every_folder_has_its_place():
    assert sorted(path.name for path in SOURCE.iterdir()) == sorted(ORDER)


def test_no_include_goes_against_the_order():
    assert [f"{path} includes {folder}/" for path, folder in includes()
            if ORDER.index(folder) > ORDER.index(path.parts[0])] == []


def test_a_report_never_touches_a_device():
    assert [str(path) for path, folder in includes()
            if path.parts[0] == "report" and folder in ("verbs", "cm", "datapath")] == []


def files_with(pattern):
    return [path.relative_to(SOURCE) for path in sorted(SOURCE.rglob("*.[hc]*"))
            if re.search(pattern, path.read_text())]


def test_only_the_data_path_posts_or_polls():
    users = files_with(r"\b(ibv_wc|ibv_post_\w+|ibv_poll_cq\()")
    # A probe is a datagram that nobody times.
    assert [str(path) for path in users if path.parts[0] != "datapath"] == [
        "experiments/lanes.cpp", "ports/prober.cpp"]


def test_only_the_data_path_and_the_joining_of_qps_ask_what_a_transport_does():
    users = files_with(r"\b(is_reliable|transport\.is_connected)")
    assert [str(path) for path in users if path.parts[0] != "datapath"] == [
        "flow/joining.cpp", "traffic/joined_qps.cpp"]


def test_nothing_is_passed_through_a_thread_local():
    assert files_with(r"\bthread_local\b") == []
