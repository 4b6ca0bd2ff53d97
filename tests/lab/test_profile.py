"""--profile: where each step's time goes."""

from collections import Counter

import pytest

from support.device import Device, delay, spin
from support.tool import run_ok

FULL = pytest.mark.full


def profiled(scratch, command, *faults, **options):
    path = scratch / "stacks.folded"
    outcome = run_ok(*command.split(), "--profile", path, "--json", scratch / "result.json",
                     env=Device(*faults).env if faults else None, **options)
    stacks = [line.rpartition(" ") for line in path.read_text().splitlines()]
    return outcome, [(stack.split(";"), int(samples)) for stack, _, samples in stacks]


def step_of(outcome, name):
    return next(step for step in outcome.result["details"]["profile"]["steps"]
                if step["name"] == name)


def spins_by_step(stacks):
    spins = Counter()
    for frames, samples in stacks:
        spins[frames[0]] += samples * any("test-device" in frame for frame in frames)
    return spins


@pytest.mark.parametrize("command, call, step", [
    ("connect --connections 6", "ibv_create_qp", "create_qp"),
    pytest.param("connect --connections 6 --window 3 --threads 2", "rdma_establish", "establish",
                 marks=FULL),
    pytest.param("resource cq --count 6", "ibv_destroy_cq", "destroy", marks=FULL),
    pytest.param("startup --process warm --join manual --iterations 6", "ibv_alloc_pd", "alloc_pd",
                 marks=FULL)])
@pytest.mark.parametrize("is_root", [True, False])
def test_a_planted_spin_appears_under_its_step_alone(scratch, command, call, step, is_root):
    outcome, stacks = profiled(scratch, command, spin(call, 2, nth=4, role="client"),
                               user=not is_root)
    spins = spins_by_step(stacks)
    # The device's own few instructions are in every step.
    assert spins[step] >= 20 and spins[step] >= 0.9 * sum(spins.values())
    assert "test-device" in step_of(outcome, step)["top"][0]["function"]
    assert any("kernel.perf_event_paranoid is 3" in warning
               for warning in outcome.result["warnings"]) != is_root
    assert any(frames[-1].endswith("_[k]") for frames, _ in stacks) == is_root


@FULL
def test_the_kernel_s_functions_its_workers_and_a_sleep_are_shown(scratch):
    outcome, stacks = profiled(scratch, "connect --connections 150",
                               delay("rdma_bind_addr", 1, nth=20, role="client"))
    assert {frames[0] for frames, _ in stacks if "rxe_create_qp_[k]" in frames} == {"create_qp"}
    assert any(frames[0] == "[kernel workers]" and "cm_work_handler_[k]" in frames
               for frames, _ in stacks)
    assert step_of(outcome, "bind_addr")["time_ns"] >= step_of(outcome,
                                                               "bind_addr")["asleep_ns"] >= 0.99e9
    assert "asleep" in outcome.stdout and "kernel workers" in outcome.stdout
    page = run_ok("report", scratch / "result.json", "--html", "-").stdout
    assert "Flame graph" in page and "<title>rxe_create_qp: " in page


@FULL
def test_a_fresh_process_is_followed(scratch):
    _, stacks = profiled(scratch, "startup --process fresh --join cm --iterations 5 --size 64M")
    assert {frames[0] for frames, _ in stacks if "ib_umem_get_[k]" in frames} == {"reg_mr"}
