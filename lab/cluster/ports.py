"""The modelled adapters, each with one port, and what sysfs shows of them."""

from dataclasses import dataclass, field
from ipaddress import IPv6Address
from pathlib import Path

RAILS = range(8)
# Each host's RoCE port is on this rail, and is named after it where there are InfiniBand ports.
ETHERNET = 8
FIRST_NODE = 100
DEFAULT_KEY = 0xffff
GID_TABLE_LENGTH = 8
STATES = {"DOWN": 1, "INIT": 2, "ACTIVE": 4}
# As ibv_port_attr encodes a count of lanes, and each lane's speed in Gb/s.
WIDTHS = {1: 1, 4: 2}
SPEEDS = {10: (4, "QDR"), 50: (64, "HDR")}

# They never move, unless a test writes them.
COUNTERS = ("hw_counters/out_of_sequence", "counters/symbol_error", "counters/port_xmit_data")


@dataclass
class Port:
    """Port K of every host is on rail K. A rate is in bits of payload a second."""

    host: int
    rail: int
    name: str
    lid: int = 0
    prefix: int = 0xfe80 << 48
    state: str = "ACTIVE"
    lanes: int = 4
    requires_grh: bool = False
    keys: list[int] = field(default_factory=lambda: [DEFAULT_KEY, 0, 0, 0])
    has_dmabuf: bool = True
    ece: int = 0x1000_0003
    pci_directory: Path | None = None
    is_dead: bool = False
    send_rate: float = 0
    receive_rate: float = 0
    delay_seconds: float = 0

    @classmethod
    def infiniband(cls, host: int, rail: int) -> "Port":
        return cls(host, rail, f"mlx5_{rail}", lid=16 * host + rail)

    @classmethod
    def roce(cls, host: int, name: str = "mlx5_0") -> "Port":
        """It is on the host's net0, and as fast as that says it is."""
        return cls(host, ETHERNET, name, lanes=1, requires_grh=True, keys=[DEFAULT_KEY])

    def slow_down(self, rate: float) -> None:
        self.send_rate = self.receive_rate = rate

    @property
    def node(self) -> int:
        return FIRST_NODE + self.rail

    @property
    def gid(self) -> IPv6Address:
        return self._gids[0]

    @property
    def _is_roce(self) -> bool:
        return self.rail == ETHERNET

    @property
    def _guid(self) -> int:
        return 0x0002_c903_0000_0000 | self.host << 16 | self.rail + 1

    @property
    def _gids(self) -> list[IPv6Address]:
        if not self._is_roce:
            return [IPv6Address(self.prefix << 64 | self._guid)]
        addresses = (f"fe80::ff:fe00:{self.host:x}", f"::ffff:192.0.2.{self.host}",
                     f"2001:db8::{self.host}")
        return [IPv6Address(address) for address in addresses for _version in (1, 2)]

    @property
    def _lid_in_force(self) -> int:
        return self.lid if self.state == "ACTIVE" or self._is_roce else 0xffff

    @property
    def _lane_gigabits(self) -> int:
        return 10 if self._is_roce else 50

    def table_row(self) -> str:
        """As tests/adapter/port.h reads it."""
        fields = (self.host, self.node, self.name, self.rail, int(self._is_roce), self._guid,
                  self._lid_in_force, STATES[self.state], WIDTHS[self.lanes],
                  SPEEDS[self._lane_gigabits][0], int(self.requires_grh), int(self.has_dmabuf),
                  self.ece, int(self.is_dead), round(self.send_rate), round(self.receive_rate),
                  round(self.delay_seconds * 1e9), len(self._gids), *self._gids, *self.keys)
        return " ".join(map(str, fields)) + "\n"

    def sysfs_files(self) -> dict[str, str]:
        """By their paths in /sys/class."""
        unused_gid = IPv6Address(0 if self._is_roce else self.prefix << 64)
        gids = (self._gids + [unused_gid] * GID_TABLE_LENGTH)[:GID_TABLE_LENGTH]
        of_port = {
            "state": f"{STATES[self.state]}: {self.state}",
            "phys_state": "2: Polling" if self.state == "DOWN" else "5: LinkUp",
            "link_layer": "Ethernet" if self._is_roce else "InfiniBand",
            "lid": f"{self._lid_in_force:#x}",
            "sm_lid": f"{int(self.state == 'ACTIVE' and not self._is_roce):#x}",
            "rate": f"{self._lane_gigabits * self.lanes} Gb/sec "
                    f"({self.lanes}X {SPEEDS[self._lane_gigabits][1]})",
            **{name: "0" for name in COUNTERS},
            **{f"gids/{index}": gid.exploded for index, gid in enumerate(gids)},
            **{f"pkeys/{index}": f"{key:#06x}" for index, key in enumerate(self.keys)}}
        for index in range(len(self._gids)):
            of_port[f"gid_attrs/types/{index}"] = "RoCE v2" if index % 2 else "IB/RoCE v1"
            if self._is_roce:
                of_port[f"gid_attrs/ndevs/{index}"] = "net0"
        of_device = {
            "node_type": "1: CA", "node_guid": IPv6Address(self._guid).exploded[20:],
            "fw_ver": "28.39.1002",
            "device/modalias": "pci:v000015B3d00001021sv000015B3sd00000041bc02sc07i00",
            **({} if self.pci_directory else {"device/numa_node": "0"}),
            **{f"ports/1/{name}": text for name, text in of_port.items()}}
        of_node = {"ibdev": self.name, "abi_version": "1", "dev": "1:5"}  # That is /dev/zero.
        return {**{f"infiniband/{self.name}/{name}": text for name, text in of_device.items()},
                **{f"infiniband_verbs/uverbs{self.node}/{name}": text
                   for name, text in of_node.items()}}
