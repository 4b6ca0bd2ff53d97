"""Changing the guest's network. The `network` fixture puts it back after the test."""

import ipaddress
import json
import re

from .paths import DRIVER, IN_GUEST
from .process import shell, wait_until

ADDRESS = "192.0.2.1"
ADDRESS6 = "2001:db8::1"
DEVICE = f"{DRIVER}0" if IN_GUEST else "mlx5_0"
LINK = "net0"
ROCE_PORT = 4791


def _gids_follow_the_addresses(host):
    """The kernel updates a GID table from a work queue, some time after `ip address` returns."""
    links, _, gids = shell(f"""ip -json address show {LINK}
        cat /sys/class/infiniband/rxe{host - 1}/ports/1/gids/[0-9]""", host=host).partition("\n")
    addresses = {ipaddress.ip_address(one["local"]) for one in json.loads(links)[0]["addr_info"]}
    in_table = {gid.ipv4_mapped or gid for gid in map(ipaddress.IPv6Address, gids.split())
                if not gid.is_unspecified}
    return in_table == addresses


class Network:
    """Remembers which hosts a test has changed."""

    def __init__(self):
        self._to_rebuild = set()
        self._undo = {}

    def change(self, script, host=1):
        """Runs any ip, rdma or nft commands. The host's links and devices are made anew later."""
        self._to_rebuild.add(host)
        return shell(script, host=host)

    def change_addresses(self, *changes, host=1):
        """Makes each change, such as "add 192.0.2.9/24", and waits until the GIDs show it."""
        for change in changes:
            self.change(f"ip address {change} dev {LINK}" + " nodad" * ("::" in change), host=host)
            wait_until(lambda: _gids_follow_the_addresses(host), f"the GIDs to show {change!r}")

    def shrink_mtu(self, host):
        """Gives the host's link an MTU of 1500, and waits until its port has one of 1024."""
        self.change(f"ip link set {LINK} mtu 1500", host=host)
        wait_until(lambda: re.search(r"active_mtu:\s+1024",
                                     shell(f"ibv_devinfo -d rxe{host - 1}", host=host)), "the MTU")

    def take_down(self, host=1):
        """Takes the host's link down, and waits until its port is."""
        self.change(f"ip link set {LINK} down", host=host)
        state = f"cat /sys/class/infiniband/{DRIVER}{host - 1}/ports/1/state"
        wait_until(lambda: "DOWN" in shell(state, host=host), "the port to go down")

    def netem(self, settings, host=1):
        """Applies netem, such as "delay 5ms", to what `host` sends to other hosts."""
        self._undo[host, "netem"] = f"host-netem {host} off"
        shell(f"host-netem {host} {settings}")

    def drop(self, match=f"udp dport {ROCE_PORT}", host=1):
        """Drops the packets for `host` that fit an nftables match: RoCE's, by default."""
        self._undo[host, "nft"] = f"on-host {host} nft flush ruleset"
        shell(f"nft 'add table inet lab; add chain inet lab in {{ type filter hook input priority"
              f" 0; }}; add rule inet lab in {match} drop'", host=host)

    def at_the_switch(self, rule):
        """Has the switch apply an nftables rule to what it forwards."""
        nft = "ip netns exec switch nft"
        self._undo[0, "nft"] = f"{nft} flush ruleset"
        shell(f"{nft} 'add table bridge lab; add chain bridge lab passing {{ type filter hook"
              f" forward priority 0; }}; add rule bridge lab passing {rule}'")

    def drop_between_hosts(self, match=""):
        """Has the switch drop the RoCE packets that fit, for all hosts at one moment."""
        self.at_the_switch(f"{match} udp dport {ROCE_PORT} drop")

    def drop_ready_to_use(self, host):
        """Drops the last message of the CM's handshake, so a disconnect always overtakes it."""
        attribute_at = 8 + 12 + 8 + 16  # after the UDP, base and datagram headers, 16 into the MAD
        self.drop(f"udp dport {ROCE_PORT} @th,{attribute_at * 8},16 0x14", host=host)

    def restore(self):
        script = [undo for (host, _), undo in self._undo.items() if host not in self._to_rebuild]
        if self._to_rebuild:
            script.append(f"lab-network reset {' '.join(map(str, self._to_rebuild))}")
        self._to_rebuild.clear()
        self._undo.clear()
        if script:
            shell("\n".join(script))
