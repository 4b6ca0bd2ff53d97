"""lab/on-model, which runs a command on the adapter model."""

import json
import os

import pytest

from support.paths import BUILD, CHECKOUT, EMULATED, TEST_TOOLS
from support.process import run_command

pytestmark = pytest.mark.skipif(EMULATED, reason="the model cannot read an emulated program")


def on_model(*words):
    return run_command(CHECKOUT / "lab/on-model", *words, env={"RDMASCOPE_BUILD": BUILD})


def test_the_status_is_the_command_s_unless_a_rule_is_broken():
    on_model("sh", "-c", "exit 7").expect(7)
    outcome = on_model(TEST_TOOLS / "rdmascope-test-misuse", "no-doorbell").expect(125)
    assert "got no doorbell" in outcome.stderr


def test_an_ordinary_user_has_separate_hosts_too():
    as_user = [CHECKOUT / "lab/guest/bin/as-user"] if os.geteuid() == 0 else []
    if run_command("ls", BUILD, TEST_TOOLS, CHECKOUT, prefix=as_user).returncode != 0:
        pytest.skip("the user nobody cannot read this checkout")
    outcome = run_command(CHECKOUT / "lab/on-model", "on-host", 2, "ibv_devinfo", prefix=as_user,
                          env={"RDMASCOPE_BUILD": BUILD})
    assert "0002:c903:0002:0009" in outcome.expect(0).stdout


def test_a_port_that_does_not_exist_is_refused():
    outcome = on_model("--rails", 2, "--rate", "2:4=1", "true").expect(125)
    assert "2:4=1 names no port" in outcome.stderr


def test_a_planted_rate_is_measured():
    outcome = on_model("--rails", 2, "--rate", "2:1=0.01", "rdmascope", "bandwidth", "host2",
                       "--launch", "lab-ssh", "--device", "mlx5_1", "--iterations", 2,
                       "--warmup", 0, "--json", "-").expect(0)
    assert 0 < json.loads(outcome.stdout)["results"][0]["metrics"]["bits_per_second"] <= 10e6
