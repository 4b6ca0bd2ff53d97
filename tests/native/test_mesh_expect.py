"""mesh --expect, over the TCP transport."""

import pytest

from support.mesh import matrix, start_ranks
from support.tool import run

TCP = ("--transport", "tcp", "--connections", 5, "--pattern", "ring")


def run_expecting(*bounds):
    arguments = [word for bound in bounds for word in ("--expect", bound)]
    return start_ranks(3, *TCP, *arguments)[0].wait()


def test_a_bound_holds_for_each_flow_and_not_for_their_total():
    root = run_expecting("completed == 5", "server.accept.count == 5", "p50 < 1m",
                         "elapsed_ns > 1ns").expect(0)
    assert root.metrics["completed"] == 15
    assert root.document["tool"]["plan"]["verdict"] == "pass" and "PASS" in root.stdout
    assert [one["flows"] for one in root.result["details"]["expectations"]] == [3] * 4


def test_a_bound_that_is_missed_fails_and_names_the_worst_flow():
    root = run_expecting("completed == 5", "connections_per_second > 1000000000/s",
                         "completed > 5").expect(1)
    rate = root.result["details"]["expectations"][1]
    (client, server), figure = min(matrix(root.result).items(), key=lambda cell: cell[1])
    assert rate["worst"] == [client, server, figure]
    # A busy host excuses a rate, and never a count.
    assert len(rate["unmet"]) + rate["disturbed"] == 3
    checks = root.document["tool"]["plan"]["checks"]
    assert [check["outcome"] for check in checks] == [
        "pass", "fail" if rate["unmet"] else "undecided", "fail"]
    assert f"#{client}, server" in checks[1]["at"]
    if rate["unmet"]:
        assert f"unmet in {len(rate['unmet'])} of 3 flows" in checks[1]["at"]
        assert checks[1]["at"] in " ".join(root.stdout.split())
    assert "unmet in 3 of 3 flows" in checks[2]["at"]


def test_a_figure_that_the_flows_lack_meets_no_bound():
    assert "3 of 3 flows gave no create_qp" in run_expecting("create_qp.p50 < 1m").expect(1).stdout


@pytest.mark.parametrize("bound, complaint", [("fast", "not an expectation"),
                                              ("link_fraction > 90%", "connect has no figure")])
def test_a_wrong_bound_is_refused_before_anything_runs(bound, complaint):
    assert complaint in run("mesh", "--expect", bound, prefix=["env", "-i"]).expect(2).stderr
