"""Two hosts with eight InfiniBand ports, no IPoIB, and a slower RoCE port for management.

In the lab that port is the guest's Soft-RoCE device, and with the test device preloaded the
kernel's connection manager serves the InfiniBand ports through it.
"""

import contextlib
import os
from pathlib import Path

from cluster.ports import ETHERNET, RAILS, Port

from . import adapters
from .paths import HOSTS, IN_GUEST
from .process import shell

INFINIBAND_HOSTS = (1,) if IN_GUEST and HOSTS == 1 else (1, 2)
# For rdma_cm, a port's table may hold only keys of these partitions.
PARTITIONS = (0x7fff, 0x0001, 0x0002)


@contextlib.contextmanager
def addresses_for_the_cm():
    """tests/device/model_ports.cpp has the same addresses."""
    for host in INFINIBAND_HOSTS if IN_GUEST else ():
        changes = "\n".join(f"address add 10.{rail}.{key & 0xff}.{host}/8 dev net0"
                            for rail in RAILS for key in PARTITIONS)
        shell(f"ip -batch - <<END\n{changes}\n"
              "neighbour add 10.0.0.254 lladdr 02:00:00:00:00:fe dev net0\nEND", host=host)
    yield
    if IN_GUEST:
        shell(f"lab-network reset {' '.join(map(str, INFINIBAND_HOSTS))}")


def _show_soft_roce(model, host):
    """Without the file that gives it away as software."""
    name, classes = f"rxe{host - 1}", model.tree_of(host) / "class"
    (classes / "infiniband" / name).mkdir(parents=True)
    for file in "node_type", "node_guid", "fw_ver", "ports":
        (classes / "infiniband" / name / file).symlink_to(
            f"/sys/devices/virtual/infiniband/{name}/{file}")
    for node in Path("/sys/class/infiniband_verbs").glob("uverbs*"):
        if (node / "ibdev").read_text() == f"{name}\n":
            (classes / "infiniband_verbs" / node.name).symlink_to(os.path.realpath(node))


def cable_two_hosts(model):
    adapters.cable(model, INFINIBAND_HOSTS, RAILS)
    for host in INFINIBAND_HOSTS:
        if IN_GUEST:
            _show_soft_roce(model, host)
        else:
            model.ports.append(Port.roce(host, f"mlx5_{ETHERNET}"))
