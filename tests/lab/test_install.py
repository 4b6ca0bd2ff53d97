"""What a stranger installs works away from the checkout, for an ordinary user."""

import os
import shutil

import pytest

from support.gpu import with_gpus
from support.paths import BUILD, CHECKOUT
from support.process import run_command, shell

INSTALLED = ["bin/rdmascope", "libexec/rdmascope/cmtime", "libexec/rdmascope/ib_write_bw",
             "libexec/rdmascope/ucmatose",
             "libexec/rdmascope/cmatose", "libexec/rdmascope/rdma_resource_lat",
             "share/man/man1/rdmascope.1", "share/bash-completion/completions/rdmascope",
             "share/zsh/vendor-completions/_rdmascope", "lib/systemd/system/rdmascope.service",
             "share/doc/rdmascope/docs/result.schema.json"]


def in_lab(directory, script, *options, deadline=300):
    return run_command(CHECKOUT / "lab/run", *options, "sh", "-ec", script, cwd=directory,
                       deadline=deadline).expect(0).stdout


def assert_whole(prefix):
    assert [name for name in INSTALLED if not (prefix / name).is_file()] == []
    assert not list(prefix.rglob("*test-device*.so"))


def use(prefix):
    return (f"as-user {prefix}/bin/rdmascope connect --connections 10;"
            f"as-user {prefix}/libexec/rdmascope/rdma_resource_lat -R pd")


@pytest.mark.boots
@pytest.mark.time_limit(700)
def test_the_package_installs_and_runs(scratch):
    shell(f"cpack --config {BUILD}/CPackConfig.cmake -B {scratch}", deadline=300)
    [package] = scratch.glob("*.deb")
    assert "librdmacm1" in shell(f"dpkg-deb --field {package} Depends")
    shell(f"dpkg-deb --extract {package} {scratch}/root")
    assert_whole(scratch / "root/usr")
    output = in_lab(scratch, use(scratch / "root/usr"))
    assert "10 established" in output and "alloc lat" in output


@pytest.mark.full
@pytest.mark.boots
@pytest.mark.time_limit(1800)
def test_a_clone_builds_installs_and_runs(scratch):
    shell(f"git clone -q file://{CHECKOUT} {scratch}/clone")
    run_command("sh", "-ec", "cmake -S clone -B build -DCMAKE_BUILD_TYPE=Release"
                " -DBUILD_TESTING=OFF; cmake --build build --parallel $(nproc);"
                " cmake --install build --prefix prefix; rm -rf clone build",
                cwd=scratch, deadline=1500).expect(0)
    assert_whole(scratch / "prefix")
    assert "10 established" in in_lab(scratch, use(scratch / "prefix"))


@pytest.mark.full
@pytest.mark.boots
@pytest.mark.time_limit(900)
@pytest.mark.parametrize("kernel", ["6.1", "6.12", "7"])
def test_the_built_in_suite_passes(scratch, kernel):
    in_lab(scratch, "rdmascope run", "--kernel", kernel, deadline=880)


@pytest.mark.full
@pytest.mark.time_limit(600)
@pytest.mark.two_cpus
def test_the_hardware_check_runs_beside_peers_that_are_slow_to_listen(scratch):
    for tool in "cmtime", "ib_read_lat":
        (scratch / tool).write_text(f"""#!/bin/sh
            [ "$(cat /proc/$PPID/comm)" != timeout ] || sleep 5
            exec {shutil.which(tool)} "$@"\n""")
        (scratch / tool).chmod(0o755)
    # A wait that does not see its server listen outlasts the deadline.
    table = run_command(CHECKOUT / "scripts/check-hardware", "--iterations", 50, "--rounds", 1,
                        "--settle", 600, env={"PATH": f"{scratch}:{os.environ['PATH']}"},
                        deadline=580).expect(0).stdout
    assert table.count("| passed |") == 14 and "| no " not in table


@pytest.mark.full
@pytest.mark.time_limit(600)
@pytest.mark.two_cpus
def test_the_hardware_check_has_rows_for_gpu_memory():
    env = with_gpus().env | {"TEST_DEVICE_MODES": "dmabuf"}
    table = run_command(CHECKOUT / "scripts/check-hardware", "--iterations", 20, "--rounds", 1,
                        "--gpu", "cuda", env=env, deadline=580).expect(0).stdout
    assert table.count("| passed |") == 14 + 21 and table.count("between GPUs") == 2
    assert "peermem | not on this host" in table and "Test GPU" in table
