"""Changing the guest's network. The `network` fixture puts it back after the test."""

from .process import shell

ADDRESS = "192.0.2.1"
ADDRESS6 = "2001:db8::1"
DEVICE = "rxe0"
LINK = "net0"
ROCE_PORT = 4791


class Network:
    """Remembers which hosts a test has changed."""

    def __init__(self):
        self._to_rebuild = set()
        self._undo = {}

    def change(self, script, host=1):
        """Runs any ip, rdma or nft commands. The host's links and devices are made anew later."""
        self._to_rebuild.add(host)
        return shell(script, host=host)

    def netem(self, settings, host=1):
        """Applies netem, such as "delay 5ms", to what `host` sends to other hosts."""
        self._undo[host, "netem"] = f"host-netem {host} off"
        shell(f"host-netem {host} {settings}")

    def drop(self, match=f"udp dport {ROCE_PORT}", host=1):
        """Drops the packets for `host` that fit an nftables match: RoCE's, by default."""
        self._undo[host, "nft"] = f"on-host {host} nft flush ruleset"
        shell(f"nft 'add table inet lab; add chain inet lab in {{ type filter hook input priority"
              f" 0; }}; add rule inet lab in {match} drop'", host=host)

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
