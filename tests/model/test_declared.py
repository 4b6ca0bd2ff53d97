"""Whatever a benchmark measures on a device, it has declared: a plan refuses any other name."""

import pytest

from support.stages import in_the_lab
from support.tool import run_ok


@pytest.mark.parametrize("command", [
    in_the_lab("connect --connections 2"),
    "resource mr --count 2 --fill 1 --lock",
    "latency --qp-type ud --iterations 8 --verify --churn qp --wait event",
    "bandwidth --qp-type uc --size 8 --iterations 8 --verify --bidirectional --wait event",
    "bandwidth --size 8 --iterations 8 --churn mr --wait event",
    in_the_lab("check"),
    in_the_lab("startup --process warm --iterations 1"),
])
def test_a_plan_can_expect_all_that_a_result_holds(command, scratch):
    results = run_ok(*command.split()).results
    expect = {f"{name} >= 0{'ns' if name.endswith(('_ns', '_ns_per_gib')) else ''}"
              for result in results for name in result["metrics"]}
    expect |= {f"{step['side']}.{step['name']}.count >= 0"
               for result in results for step in result["steps"]}
    assert len(expect) >= 4
    plan = scratch / "plan.toml"
    plan.write_text(f'[[run]]\nbenchmark = "{results[0]["benchmark"]}"\n'
                    + ('kind = "mr"\n' if command.startswith("resource") else "")
                    + f"expect = {sorted(expect)}\n")
    run_ok("run", plan, "--check")
