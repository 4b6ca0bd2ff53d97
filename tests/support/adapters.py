"""Running a test's commands on the adapter model (docs/adapter-model.md).

    def test_a_slow_port(model):
        model.port(host=2).slow_down(1e9)
        run("bandwidth", Server(host=2).peer)

A change takes effect with the next command, or at once with `model.update()`.
"""

import contextlib

from cluster.model import NODES, Model, make_nodes
from cluster.ports import Port

from . import process
from .paths import IN_GUEST, TEST_TOOLS


def current():
    """The running test's model, or None."""
    return process.model


@contextlib.contextmanager
def running(ports):
    if not NODES.exists():
        make_nodes()
    model = process.model = Model(TEST_TOOLS, ports)
    if IN_GUEST:
        model.environment["RDMAV_DRIVERS"] = "mlx5"
    try:
        yield model
        assert model.take_violations() == []
    finally:
        process.clean_up()
        process.model = None
        model.close()


def cable(model, hosts, rails):
    """Gives these hosts InfiniBand ports on these rails, in place of their RoCE ports."""
    model.ports = [Port.infiniband(host, rail) for host in hosts for rail in rails]
