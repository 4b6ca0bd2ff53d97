"""Starting a mesh, and reading its result."""

import itertools
from contextlib import suppress
from pathlib import Path

from .failure import assert_fails_well
from .process import scratch_directory, wait_until
from .tool import Server, free_port, start


def start_ranks(ranks, *arguments, missing=(), root="127.0.0.1", port=None, env=(),
                **options):
    """Starts a job as torchrun would, and returns its processes by rank."""
    port = port or free_port()
    return {rank: start("mesh", "--port", port, *arguments, json=rank == 0,
                        env=dict(env, RANK=rank, WORLD_SIZE=ranks, MASTER_ADDR=root), **options)
            for rank in range(ranks) if rank not in missing}


def host_file(*lines):
    path = scratch_directory() / "hosts"
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def start_servers(hosts, port, allowed="192.0.2.0/24,2001:db8::/64"):
    return [Server("--allow-mesh", allowed, host=host, port=port) for host in hosts]


def serve_on(*hosts, address="host{}"):
    """A host file, with a server running behind each of its lines."""
    start_servers(hosts, port := free_port())
    return host_file(*(f"{address.format(host)}:{port}" for host in hosts))


def start_mesh(*arguments, hosts=(1, 2, 3)):
    """Gives the root, with its `servers`."""
    servers = start_servers(hosts, port := free_port(), allowed="any")
    root = start("mesh", "--hosts", host_file(*(f"host{host}:{port}" for host in hosts)),
                 *arguments)
    root.servers = servers
    return root


def matrix(result):
    """{(client, server): figure}, by index; the figure of a failed flow is None."""
    return {(first, second): figure
            for first, second, figure in result["details"]["matrix"]["cells"]}


def endpoint_names(result):
    return [endpoint["name"] for endpoint in result["details"]["endpoints"]]


def measured_pairs(result):
    names = endpoint_names(result)
    return {(names[client], names[server])
            for (client, server), figure in matrix(result).items() if figure}


def all_pairs(names):
    return set(itertools.permutations(names, 2))


def culprits(result, *problems):
    """[(problem, kind, name...)], of these problems or of all."""
    return [(culprit["problem"], culprit["kind"], *culprit["names"])
            for culprit in result["details"]["culprits"]
            if culprit["problem"] in problems or not problems]


def flow_threads(member):
    """The ids of the threads that are an end of a flow, in the process or its descendants."""
    found = set()
    for pid in (member.pid, *member.children()):
        with suppress(OSError):
            found |= {thread.name for thread in Path(f"/proc/{pid}/task").iterdir()
                      if (thread / "comm").read_text() == "mesh flow\n"}
    return found


def wait_for_flow(member):
    wait_until(lambda: flow_threads(member), "a flow")


def assert_loss_costs_one_timeout(arguments, lose_packets, named):
    """Among four hosts, in the middle of a run. `named` are the culprits."""
    mesh = start_mesh(*arguments, "--rate", 5, "--duration", "1s", "--timeout", "2s",
                      hosts=(1, 2, 3, 4))
    wait_for_flow(mesh.servers[0])
    lose_packets()
    mesh.mark_fault()
    outcome = mesh.wait()
    if named:  # The others go on, which takes its own time.
        errors = outcome.expect(1).result["errors"]
        assert sum(error["count"] for error in errors if error["call"]) == 1, str(outcome)
    else:
        assert_fails_well(outcome, "4791", returncode=1)
    assert outcome.metrics["flows"] == 12
    assert culprits(outcome.result, "broken", "lost") == named, str(outcome)
