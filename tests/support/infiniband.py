"""Hosts with eight InfiniBand ports and no IPoIB, played by the test device (docs/test-device.md).

    def test_a_dead_port(infiniband):
        infiniband.port(host=2, rail=3).state = "DOWN"
        device = infiniband.device()
        run("bandwidth", Server(host=2, env=device.env).peer, env=device.env)
"""

import ipaddress
from dataclasses import dataclass, field

from .device import Device
from .paths import HOSTS
from .process import scratch_directory, shell

RAILS = range(8)
PLAYED_HOSTS = range(1, min(HOSTS, 2) + 1)
DEFAULT_KEY = 0xffff
# Only the keys of these partitions may be in a port's table. The default one must come first.
PARTITIONS = (0x7fff, 0x0001, 0x0002)
STATES = {"DOWN": 1, "INIT": 2, "ACTIVE": 4}
GID_TABLE_LENGTH = 8


def _lay_rail(host, rail):
    """The commands of `ip -batch` for one port's link. subnet.cpp has the same addresses."""
    link = f"ib{rail}"
    return [*([f"link add {link} mtu 4200 type dummy"] if HOSTS == 1 else []),
            f"link set {link} addrgenmode none", f"link set {link} up",
            *(f"address add 10.{rail}.{key & 0xff}.{host}/16 dev {link}" for key in PARTITIONS),
            f"neighbour add 10.{rail}.0.254 lladdr 02:00:00:00:00:fe dev {link}"]


def lay_rails():
    """Makes the Soft-RoCE devices underneath. A rail is a cable between the two hosts."""
    if HOSTS > 1:
        cables = "\n".join(f"link add ib{rail} mtu 4200 type veth peer name ib{rail} mtu 4200 "
                           "netns host2" for rail in RAILS)
        shell(f"ip -batch - <<END\n{cables}\nEND")
    for host in PLAYED_HOSTS:
        links = "\n".join(line for rail in RAILS for line in _lay_rail(host, rail))
        devices = "\n".join(f"link add ib{rail}_host{host} type rxe netdev ib{rail}"
                            for rail in RAILS)
        shell(f"ip -batch - <<END\n{links}\nEND\nrdma --batch - <<END\n{devices}\nEND", host=host)


def remove_rails():
    for host in PLAYED_HOSTS:
        devices = "\n".join(f"link delete ib{rail}_host{host}" for rail in RAILS)
        shell(f"rdma --batch - <<END\n{devices}\nEND", host=host)
    shell(f"lab-network reset {' '.join(map(str, PLAYED_HOSTS))}")


@dataclass
class Port:
    """A test may change any field before it asks for the device."""

    host: int
    rail: int
    name: str
    lid: int
    prefix: int = 0xfe80 << 48
    state: str = "ACTIVE"
    lanes: int = 4  # of 50 Gb/s; or 1
    requires_grh: bool = False
    delay_seconds: float = 0  # before each work request
    pci_directory: object = None  # GpuServer sets it
    keys: list = field(default_factory=lambda: [DEFAULT_KEY, 0, 0, 0])

    @property
    def gid(self):
        guid = 0x0002_c903_0000_0000 | self.host << 16 | self.rail + 1
        return ipaddress.IPv6Address(self.prefix << 64 | guid)

    @property
    def _lid_in_force(self):
        return self.lid if self.state == "ACTIVE" else 0xffff

    def table_row(self):
        fields = (self.host, self.rail, self.name, self._lid_in_force, self.gid, STATES[self.state],
                  self.lanes, int(self.requires_grh), round(self.delay_seconds * 1e9), *self.keys)
        return " ".join(map(str, fields)) + "\n"

    def sysfs_files(self):
        unused_gid = ipaddress.IPv6Address(self.prefix << 64)
        gids = [self.gid, *[unused_gid] * (GID_TABLE_LENGTH - 1)]
        of_port = {
            "state": f"{STATES[self.state]}: {self.state}",
            "phys_state": "2: Polling" if self.state == "DOWN" else "5: LinkUp",
            "link_layer": "InfiniBand",
            "lid": f"{self._lid_in_force:#x}",
            "sm_lid": f"{int(self.state == 'ACTIVE'):#x}",
            "rate": f"{50 * self.lanes} Gb/sec ({self.lanes}X HDR)",
            **{f"gids/{index}": gid.exploded for index, gid in enumerate(gids)},
            **{f"pkeys/{index}": f"{key:#06x}" for index, key in enumerate(self.keys)},
        }
        return {"node_type": "1: CA", "node_guid": self.gid.exploded[20:],
                **{f"ports/1/{name}": text for name, text in of_port.items()}}


class Subnets:
    """Port K of every host is on rail K. Every rail has the default subnet prefix."""

    def __init__(self):
        self.ports = [Port(host, rail, f"mlx5_{rail}", lid=16 * host + rail)
                      for host in PLAYED_HOSTS for rail in RAILS]

    def port(self, host, rail):
        return next(port for port in self.ports if (port.host, port.rail) == (host, rail))

    def device(self, *faults, modes=("strict",)):
        """A test device that plays the ports as they are now, on whichever host it runs."""
        root = scratch_directory()
        (root / "ports").write_text("".join(port.table_row() for port in self.ports))
        for port in self.ports:
            directory = root / f"host{port.host}" / port.name
            for folder in ("ports/1/gids", "ports/1/pkeys"):
                (directory / folder).mkdir(parents=True)
            if port.pci_directory:
                (directory / "device").symlink_to(port.pci_directory)
            else:
                (directory / "device").mkdir()
                (directory / "device/numa_node").write_text("0\n")
            for name, text in port.sysfs_files().items():
                with open(f"{directory}/{name}", "w") as file:
                    file.write(f"{text}\n")
        for host in PLAYED_HOSTS:
            # The management port, without the file that gives it away as software.
            management = root / f"host{host}/rxe{host - 1}"
            management.mkdir(parents=True)
            for name in ("node_type", "node_guid", "fw_ver", "ports"):
                (management / name).symlink_to(
                    f"/sys/devices/virtual/infiniband/{management.name}/{name}")
        return Device(*faults, modes=modes, infiniband=root)
