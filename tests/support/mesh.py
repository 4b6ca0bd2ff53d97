"""Starting a mesh, and reading its result."""

from contextlib import suppress
from pathlib import Path

from .process import scratch_directory, wait_until
from .tool import free_port, start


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


def matrix(result):
    """{(client, server): figure}, by index; the figure of a failed flow is None."""
    return {(first, second): figure
            for first, second, figure in result["details"]["matrix"]["cells"]}


def endpoint_names(result):
    return [endpoint["name"] for endpoint in result["details"]["endpoints"]]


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
