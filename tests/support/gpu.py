"""The test device's GPUs, and a made-up server of eight GPUs and eight ports (docs/test-device.md).

    server = GpuServer()
    server.port(3).lanes = 8
    run("devices", env=server.device(infiniband).env)
"""

import struct
from dataclasses import dataclass, field

from cluster.ports import RAILS

from . import adapters
from .device import Device
from .paths import TEST_TOOLS

GPU = "0000:17:00.0"
BRIDGE, ADAPTER, DISPLAY = 0x060400, 0x020700, 0x030200
DMA_CONTROLLER = 0x080100
ACS_REDIRECTING = 0x1d


def with_gpus(*faults, modes=("dmabuf",), gpus=(GPU,), **limits):
    """A strict device whose fake libraries have these GPUs. The mode `dmabuf` is the model's."""
    for port in adapters.current().ports if adapters.current() else ():
        port.has_dmabuf = "dmabuf" in modes
    device = Device(*faults, modes={"strict", *modes} - {"dmabuf"}, gpus=" ".join(gpus), **limits)
    device.env["LD_LIBRARY_PATH"] = str(TEST_TOOLS / "fake-gpu")
    return device


@dataclass
class Function:
    """One PCI function. A test may change any field before it asks for the device."""

    bus: int
    slot: int
    kind: int
    vendor: int
    node: int
    children: list = field(default_factory=list)
    speed: float = 32
    lanes: int = 16
    best_speed: float = 32
    acs_control: int = 0
    iommu: str = "identity"
    bar_bytes: int = 128 << 30

    @property
    def address(self):
        return f"0000:{self.bus:02x}:{self.slot:02x}.0"

    @property
    def buses_below(self):
        below = [bus for child in self.children for bus in (child.bus, *child.buses_below)]
        return (min(below), max(below)) if below else ()

    def configuration(self):
        """With a capability before that of ACS, so that the list must be walked."""
        space = bytearray(4096)
        struct.pack_into("<HH4xI", space, 0, self.vendor, 0x1234, self.kind << 8)
        if self.kind == BRIDGE:
            space[0x0e] = 1
            struct.pack_into("BBB", space, 0x18, self.bus, *self.buses_below)
            struct.pack_into("<HH", space, 0x100, 0x01, 0x140 << 4 | 1)
            struct.pack_into("<HHHH", space, 0x140, 0x0d, 1, 0x5f, self.acs_control)
        return bytes(space)

    def write_sysfs(self, parent, links, config_bytes):
        directory = parent / self.address
        (directory / "iommu_group").mkdir(parents=True)
        (links / self.address).symlink_to(directory)
        bars = [(0, 0)] * 6
        if self.kind == DISPLAY:  # As on an H100, whose large window is the third entry.
            bars[0], bars[2] = (1 << 32,
                                (1 << 32) + (16 << 20) - 1), (1 << 40,
                                                              (1 << 40) + self.bar_bytes - 1)
        files = {
            "class": f"{self.kind:#08x}", "vendor": f"{self.vendor:#06x}", "device": "0x1234",
            "numa_node": self.node, "iommu_group/type": self.iommu, "current_link_speed":
            f"{self.speed:.1f} GT/s PCIe", "current_link_width": self.lanes, "max_link_speed":
            f"{self.best_speed:.1f} GT/s PCIe", "max_link_width": 16, "resource":
            "\n".join(f"{start:#018x} {end:#018x} {0:#018x}" for start, end in bars)}
        if (self.kind, self.vendor) == (DISPLAY, 0x1002):
            files["mem_info_gtt_used"] = 0
        for name, text in files.items():
            with open(f"{directory}/{name}", "w") as file:
                file.write(f"{text}\n")
        (directory / "config").write_bytes(self.configuration()[:config_bytes])
        for child in self.children:
            child.write_sysfs(directory, links, config_bytes)

    def xml(self):
        identity = (
            f'pci_busid="{self.address}" pci_type="{self.kind >> 8:04x} [{self.vendor:04x}:1234] '
            '[0000:0000] 00"')
        if self.kind != BRIDGE:
            return f'<object type="PCIDev" {identity}/>'
        return (f'<object type="Bridge" bridge_type="1-1" depth="1" {identity} '
                'bridge_pci="0000:[{:02x}-{:02x}]">'.format(*self.buses_below)
                + "".join(child.xml() for child in self.children) + "</object>")


class GpuServer:
    """Two NUMA nodes with two host bridges each. Each of those has two switches, and each switch
    one GPU and one port. GPU K is beside mlx5_K.
    """

    def __init__(self, vendor=0x10de):
        self.roots = [self._root(index, vendor) for index in range(8)]
        self.has_peer_memory = False
        self.is_root = True
        # In place of the port beside the GPU of that number.
        self.port_of_rail = {}
        self.direct = {}

    @staticmethod
    def _root(index, vendor):
        host_bus, node = 0x40 * (index // 2), index // 4
        bus = host_bus + 1 + 0x10 * (index % 2)
        ends = [
            Function(bus + 2, 0, DISPLAY, vendor, node),
            Function(bus + 3, 0, ADAPTER, 0x15b3, node)]
        downstream = [
            Function(bus + 1, slot, BRIDGE, 0x1000, node, [end]) for slot, end in enumerate(ends)]
        return Function(host_bus, 1 + index % 2, BRIDGE, 0x8086, node,
                        [Function(bus, 0, BRIDGE, 0x1000, node, downstream)])

    def switch(self, index):
        return self.roots[index].children[0]

    def bridge_above_port(self, index):
        return self.switch(index).children[1]

    def port(self, index):
        return self.bridge_above_port(index).children[0]

    def gpu(self, index):
        return self.switch(index).children[0].children[0]

    def make_grace(self, has_data_direct):
        """Swaps neighbouring ports, so that only a function for Data Direct is beside each GPU."""
        for index in range(8):
            port = self.port(index)
            self.port_of_rail[index ^ 1] = port
            self.gpu(index).lanes = 16 if has_data_direct else 1
            if has_data_direct:
                direct = Function(port.bus + 1, 0, DMA_CONTROLLER, 0x15b3, port.node)
                self.switch(index).children.append(
                    Function(port.bus - 2, 2, BRIDGE, 0x1000, port.node, [direct]))
                self.direct[f"mlx5_{index}"] = direct.address

    def _xml(self):
        """For hwloc, since the machine's own sysfs may have one NUMA node."""
        def sets(mask):
            return " ".join(f'{name}="{mask:#x}"' for name in
                            ("cpuset", "complete_cpuset", "nodeset", "complete_nodeset"))

        def host_bridge(first):
            buses = f"0000:[{0x20 * first:02x}-{0x20 * first + 0x3f:02x}]"
            return (f'<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="{buses}">'
                    f'{self.roots[first].xml()}{self.roots[first + 1].xml()}</object>')

        packages = "".join(
            f'<object type="Package" os_index="{node}" {sets(1 << node)}>'
            f'<object type="NUMANode" os_index="{node}" {sets(1 << node)}/>'
            f'<object type="PU" os_index="{node}" {sets(1 << node)}/>'
            f'{host_bridge(4 * node)}{host_bridge(4 * node + 2)}</object>' for node in range(2))
        return ('<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
                f'<topology version="2.0"><object type="Machine" os_index="0" {sets(3)} '
                f'allowed_cpuset="0x3" allowed_nodeset="0x3">{packages}</object></topology>\n')

    def device(self, model, *faults, modes=("dmabuf",), visible=range(8), from_xml=True):
        """Makes each of the model's hosts such a server, and gives the device with its GPUs."""
        root = model.directory / "server"
        links = root / "bus/pci/devices"
        links.mkdir(parents=True)
        for bridge in self.roots:
            bridge.write_sysfs(root / f"devices/pci0000:{bridge.bus:02x}", links,
                               4096 if self.is_root else 64)
        (root / "module/nvidia_peermem").mkdir(parents=True)
        if self.has_peer_memory:
            (root / "module/nvidia_peermem/version").write_text("550\n")
        for port in model.ports:
            if port.rail in RAILS:
                function = self.port_of_rail.get(port.rail) or self.port(port.rail)
                port.pci_directory = links / function.address
        for host in {port.host for port in model.ports}:
            for part in "bus", "module":
                (model.tree_of(host) / part).symlink_to(root / part)
        device = with_gpus(*faults, modes=modes,
                           gpus=[self.gpu(index).address for index in visible],
                           direct=" ".join(map("=".join, self.direct.items())))
        if from_xml:
            (root / "topology.xml").write_text(self._xml())
            device.env["HWLOC_XMLFILE"] = str(root / "topology.xml")
        return device
