"""Names that only ssh, Slurm or PMIx knows."""

import pytest

from support.device import LIBRARY
from support.mesh import endpoint_names
from support.tool import free_port, run_ok, start

FEW = ("--iterations", 4, "--wait", "event")


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def aliases(scratch):
    return ("--launch", script(scratch / "ssh", 'exec lab-ssh "host${1#alias}" "$2"'),
            "--port", free_port())


def test_a_mesh_reaches_the_aliases_of_ssh_and_keeps_their_names(aliases):
    outcome = run_ok("mesh", "--hosts", "alias[1-3]", *aliases, "--benchmark", "latency", *FEW)
    assert endpoint_names(outcome.result) == ["alias1", "alias2", "alias3"]
    assert outcome.metrics["flows"] == 6


def test_a_pair_reaches_an_alias(aliases):
    hosts = run_ok("latency", "alias2", *aliases, *FEW).document["hosts"]
    assert [host["name"] for host in hosts] == ["host1", "host2"]


def test_a_slurm_node_that_does_not_resolve_is_found_by_its_address(scratch):
    script(scratch / "scontrol", 'echo "NodeName=$4 Arch=x86_64 NodeAddr=host${4#gpu} Version=23"')
    common = ("mesh", "--port", free_port(), "--benchmark", "latency", *FEW)
    ranks = [start(*common, host=rank + 1, json=rank == 0,
                   prefix=("sh", "-c", f'PATH={scratch}:$PATH; exec "$@"', "sh"),
                   env={"SLURM_PROCID": rank, "SLURM_NTASKS": 2, "SLURM_STEP_NODELIST": "gpu[1-2]",
                        "MASTER_ADDR": "host7"}) for rank in (0, 1)]
    assert ranks[0].wait().expect(0).metrics["flows"] == 2


def test_open_mpi_5_is_asked_through_its_own_libpmix(scratch):
    (scratch / "libpmix.so.2").symlink_to(LIBRARY)
    common = ("mesh", "--port", free_port(), "--benchmark", "latency", *FEW)
    ranks = [start(*common, host=rank + 1, json=rank == 0,
                   env={"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": 2, "PMIX_RANK": rank,
                        "OMPI_LIBDIR_LOC": scratch}) for rank in (0, 1)]
    assert ranks[0].wait().expect(0).metrics["flows"] == 2
