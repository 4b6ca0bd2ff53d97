"""What a stranger installs works away from the checkout, for an ordinary user."""

import json
import os
import re
import shutil
from pathlib import Path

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
    assert not [*prefix.rglob("*.so"), *prefix.rglob("rdmascope-adapter")]


def use(prefix):
    return (f"as-user {prefix}/bin/rdmascope connect --connections 10;"
            f"as-user {prefix}/libexec/rdmascope/rdma_resource_lat -R pd")


@pytest.mark.full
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


def program_s_sources(tree, build):
    """The command that compiles each unit of the program, with the unit's text."""
    def anywhere(text):
        return text.replace(str(build), "").replace(str(tree), "").replace(" -Werror", "")

    return {anywhere(unit["command"]): anywhere(Path(unit["file"]).read_text())
            for unit in json.loads((build / "compile_commands.json").read_text())
            if re.search(r"/rdmascope(-core)?\.dir/", unit["command"])}


@pytest.mark.full
@pytest.mark.boots
@pytest.mark.time_limit(700)
def test_a_clone_without_tests_builds_the_same_program_which_installs_and_runs(scratch):
    shell(f"""git ls-files -z --cached --others --exclude-standard | cpio -0pd {scratch}/clone
        cmake -S {scratch}/clone -B {scratch}/build -DCMAKE_BUILD_TYPE=Release \\
            -DBUILD_TESTING=OFF -G Ninja
        cmake --install {BUILD} --prefix {scratch}/prefix""", cwd=CHECKOUT)
    sources = program_s_sources(scratch / "clone", scratch / "build")
    assert len(sources) >= 20 and sources == program_s_sources(CHECKOUT, BUILD)
    assert_whole(scratch / "prefix")
    assert "10 established" in in_lab(scratch, use(scratch / "prefix"))


@pytest.mark.full
@pytest.mark.boots
@pytest.mark.time_limit(900)
@pytest.mark.parametrize("kernel", ["6.12", "7"])
def test_the_built_in_suite_passes_on_the_other_kernels(scratch, kernel):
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
    assert "| ECE on, over off | not on this host" in table and "port | 6 flows" in table


@pytest.mark.full
@pytest.mark.time_limit(600)
@pytest.mark.newest
def test_the_hardware_check_starts_its_servers_on_another_host(scratch):
    (scratch / "ssh").write_text("""#!/bin/sh
        while [ "${1#-}" != "$1" ]; do shift; done
        shift
        exec lab-ssh 2 "$@"\n""")
    (scratch / "ssh").chmod(0o755)
    table = run_command(CHECKOUT / "scripts/check-hardware", "--server", "host2",
                        "--iterations", 20, "--rounds", 1, deadline=580,
                        env={"PATH": f"{scratch}:{os.environ['PATH']}"}).expect(0).stdout
    assert table.count("| passed |") == 14 and "| no " not in table


@pytest.mark.full
@pytest.mark.time_limit(600)
@pytest.mark.two_cpus
def test_the_hardware_check_has_rows_for_gpu_memory():
    env = with_gpus().env | {"TEST_DEVICE_MODES": "peermem"}
    table = run_command(CHECKOUT / "scripts/check-hardware", "--iterations", 20, "--rounds", 1,
                        "--gpu", "cuda", env=env, deadline=580).expect(0).stdout
    assert table.count("| passed |") == 14 + 21 and table.count("between GPUs") == 2
    assert "dmabuf | not on this host" in table and "Test GPU" in table
