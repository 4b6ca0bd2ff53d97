"""Rails beside the guest's first network, which is left to management."""

from .process import shell, wait_until


def plug(network, host, rail, address=None, switch=None):
    """Gives the host the port railN_hostI, on a switch that leads nowhere else."""
    switch, link = f"switch{switch or rail}", f"rail{rail}"
    shell(f"""ip -n switch link add {switch} up type bridge mcast_snooping 0 2>/dev/null || true
        ip -n switch link add {link}-{host} mtu 4200 master {switch} up type veth \
            peer name {link} mtu 4200 netns host{host}""")
    network.change(f"""echo 0 >/proc/sys/net/ipv6/conf/{link}/accept_dad
        ip link set {link} up
        {f"ip address add {address} dev {link}" if address else ""}
        rdma link add {link}_host{host} type rxe netdev {link}""", host=host)
    wait_until(lambda: "fe80" in shell(f"ip address show {link} -tentative", host=host), "a link")


def leave_net0_to_management(network, hosts=(1, 2)):
    for host in hosts:
        network.change(f"rdma link delete rxe{host - 1}", host=host)
