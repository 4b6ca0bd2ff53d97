"""Starting the other hosts' processes: through Debian's ssh and sshd, and as Kubernetes does."""

import signal
import time
from pathlib import Path

import pytest

from support.failure import assert_fails_well, rdma_objects
from support.mesh import culprits
from support.process import Process, shell, wait_until
from support.tool import free_port, run, run_ok, start, wait_for_listener

pytestmark = [pytest.mark.newest, pytest.mark.peers, pytest.mark.time_limit(300)]
FEW = ("--iterations", 5, "--wait", "event", "--start-timeout", "60s")


@pytest.fixture
def ssh(scratch, peer):
    """The command that logs in to hosts 1 to 3."""
    port = free_port()
    shell(f"""mkdir -p /run/sshd
        id sshd || echo sshd:x:199:65534::/run/sshd:/usr/sbin/nologin >>/etc/passwd
        ssh-keygen -q -t ed25519 -N '' -f {scratch}/host
        ssh-keygen -q -t ed25519 -N '' -f {scratch}/user""")
    settings = (f"AuthorizedKeysFile={scratch}/user.pub", "StrictModes=no", "PidFile=none")
    for host in 1, 2, 3:
        sshd = Process(peer("sshd") / "usr/sbin/sshd", "-D", "-e", "-f", "/dev/null", "-p", port,
                       "-h", scratch / "host", *(f"-o{one}" for one in settings), host=host)
        wait_for_listener(sshd, port)
    return (f"ssh -F /dev/null -p {port} -i {scratch}/user -o StrictHostKeyChecking=no"
            " -o UserKnownHostsFile=/dev/null -o KexAlgorithms=curve25519-sha256")


def launched_servers():
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if b"--launched" in path.read_bytes():
                found.append(path.parent.name)
        except OSError:
            continue
    return found


def assert_no_server_is_left():
    wait_until(lambda: not launched_servers() and not rdma_objects(),
               lambda: f"the end of {launched_servers()}", 10)


@pytest.mark.full
def test_a_mesh_needs_nothing_running_and_leaves_nothing(ssh):
    outcome = run_ok("mesh", "--hosts", "host[1-3]", "--launch", ssh, "--benchmark", "bandwidth",
                     "--size", "1K", *FEW, deadline=200)
    assert (outcome.metrics["flows"], outcome.metrics["failed_flows"]) == (6, 0)
    assert_no_server_is_left()


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_root(ssh, number):
    root = start("mesh", "--hosts", "host2,host3", "--launch", ssh, "--benchmark", "latency",
                 "--rate", 5, "--duration", "200s", "--wait", "event", "--start-timeout", "60s")
    wait_until(lambda: rdma_objects().get("qp", 0) >= 4, "the flow", 120)
    assert launched_servers()
    root.signal(number)
    root.wait()
    assert_no_server_is_left()


@pytest.mark.full
def test_a_host_that_refuses_the_login_is_named(ssh):
    outcome = run("mesh", "--hosts", "host[2-4]", "--launch", ssh, "--benchmark", "latency", *FEW,
                  deadline=200).expect(1)
    assert culprits(outcome.result) == [("lost", "host", "host4:7480")]
    assert "Connection refused" in outcome.stderr
    assert outcome.metrics["flows"] == 2


@pytest.mark.full
def test_a_command_of_two_ends_starts_its_server(ssh):
    outcome = run_ok("latency", "root@host2", "--launch", ssh, *FEW, deadline=200)
    assert [host["name"] for host in outcome.document["hosts"]] == ["host1", "host2"]
    assert_no_server_is_left()
    assert_fails_well(run("latency", "host2", "--launch", ssh, "--remote-program", "/absent", *FEW),
                      "/absent", "--remote-program", returncode=1)


@pytest.mark.full
def test_the_program_is_copied_to_a_host_that_lacks_it(ssh):
    outcome = run_ok("latency", "host2", "--launch", ssh, "--copy-program", "--remote-program",
                     "/absent", *FEW, deadline=280)
    assert outcome.step("round_trip")["count"] == 5
    assert_no_server_is_left()
    wait_until(lambda: not list(Path("/tmp").glob("rdmascope.*")), "the copy's removal", 10)


@pytest.mark.full
def test_a_rank_waits_for_the_roots_name():
    mesh = ("mesh", "--ranks", 2, "--root", f"job-0.service:{free_port()}", "--connections", 1)
    env = {"KUBERNETES_SERVICE_HOST": "unused"}
    rank = start(*mesh, "--rank", 1, "--timeout", "3s", host=2, json=False, env=env)
    root = start(*mesh, "--rank", 0, env=env)
    time.sleep(5)
    shell("echo 192.0.2.1 job-0.service >>/etc/hosts", host=2)
    assert root.wait().expect(0).metrics["flows"] == 2
    rank.wait().expect(0)
