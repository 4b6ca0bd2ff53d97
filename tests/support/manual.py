"""The commands in the manual, and how the lab stands in for the cluster that they are for."""

import re
from dataclasses import dataclass
from pathlib import Path

from .paths import BUILD, CHECKOUT
from .process import Process, run_command
from .tool import wait_for_listener
from .wire import TOKEN

# A command that ends in such a comment cannot run in the lab.
NEEDS = re.compile(r"# .*\bneeds (a GPU|GPUs|an adapter|Slurm|systemd|a container engine)")

# These start a guest or the adapter model, so a test runs them in the checkout.
IN_THE_CHECKOUT = re.compile(r"lab/run|lab/on-model|scripts/demo")
# These build, install or test the program. Each runs there too, but spares the host and its time.
REHEARSALS = {
    r"^scripts/(build|portable)": r"\g<0>",
    r"^scripts/test[^#]*": r"\g<0> --list ",
    r"^lab/test[^#]*": r"\g<0> -k test_the_witness_sees_rdma_objects ",
    r"^sudo (cmake --install.*)":
        r"DESTDIR=$SCRATCH \1 && $SCRATCH/usr/local/bin/rdmascope --version",
    r"^sudo rpm(.*)": r"rpm --root $SCRATCH --nodeps \1 && $SCRATCH/usr/bin/rdmascope --version",
    r"^sudo apt(.*)": r"apt --simulate \1 | grep 'Inst rdmascope'",
}

STRICT_SHELL = "bash", "-o", "pipefail", "-ec"

# The same commands with the lab's names, and small enough for an emulated CPU.
IN_THE_LAB = [
    (r"^sudo ", ""), (r"/usr/(local/)?libexec/rdmascope", str(BUILD / "libexec")),
    (r"/var/lib/node_exporter/", ""), (r"node\[01-16\]", "node[01-03]"),
    (r"mlx5_\d(?=.*# on (node7|host2))|(?<=--peer-device )mlx5_\d", "rxe1"),
    (r"\^mlx5\w+", "^rxe7"),
    (r"mlx5_\d", "rxe0"), (r"^mpirun -n 64( --map-by node)?", "mpirun -n 2 --oversubscribe"),
    (r"^cmtime", "rdmascope cmtime"), (r"-D 10", "-D 4"), (r"--duration \w+", "--duration 1s"),
    (r"--rate 2000", "--rate 20"), (r"(?<=--standing )\d+|10k|(?<=--connections )\d{3,}", "20"),
    (r"-c 1000", "-c 20"), (r"1\.\.(64K|16|8)\b", "1..2"), (r"1M\.\.16G", "1M..2M"),
    (r"4K\.\.1G", "4K..16K"), (r"--size 1G", "--size 1M"), (r"8\.\.(1M|4K)", "8..16"),
    (r"--count max", "--count max --memlock 1M --drop-ipc-lock"),
    (r"--rate max", "--rate max --duration 200ms"),
    (r"^(?!.*--(duration|iterations|precision))(.*(?:rdmascope|--benchmark) (bandwidth|latency))",
     r"\2 --iterations 32"),
]
PROGRAMS = {"ssh": '[ "$1" != -p ] || shift 2; address=$(getent hosts "$1" | cut -d" " -f1)\n'
                   'shift; exec lab-ssh "${address##*.}" "$@"',
            "mpirun": 'exec mpirun.openmpi --allow-run-as-root "$@"'}
HOSTS = {1: "node01", 2: "node02 node7", 3: "node03 node8", 4: "node9"}
SERVERS_OF = {"# on node7": [2], "# on host2": [2], "# on each host": [2, 3]}


@dataclass(frozen=True)
class Example:
    """One block of shell commands."""

    page: str
    commands: tuple

    def __str__(self):
        return f"{self.page}: {self.commands[0].partition('#')[0].strip()[:50]}"


def pages():
    return [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def is_for_a_cluster(command):
    return not any(re.match(start, command) for start in (IN_THE_CHECKOUT, *REHEARSALS))


def rehearsal_of(command):
    for written, used in REHEARSALS.items():
        command = re.sub(written, used, command)
    return command


def examples(among=None):
    for page in among or pages():
        for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            lines = re.sub(r"\\\n\s*", "", block).splitlines()
            yield Example(page.name, tuple(line.strip() for line in lines if line.strip()))


def for_the_lab(command):
    for written, used in IN_THE_LAB:
        command = re.sub(written, used, command)
    return command


def assert_understood(outcome):
    """A command that lacks its GPU or its launcher says so. It neither crashes nor is refused."""
    statuses = (1, 2, 3) if "launcher" in outcome.stderr else (1, 3)
    says_why = outcome.returncode in statuses and (
        "remedy:" in outcome.stderr or outcome.stderr.startswith("FAIL: doctor"))
    assert outcome.returncode == 0 or says_why, str(outcome)


class Cluster:
    """A folder with the files that the manual speaks of, and hosts with its names."""

    def __init__(self, folder):
        self.folder = folder
        self._settings = ""
        self._servers = {}
        if "node7" not in Path("/etc/hosts").read_text():
            with open("/etc/hosts", "a") as hosts:
                hosts.writelines(f"192.0.2.{host} {names}\n" for host, names in HOSTS.items())
        for name, script in PROGRAMS.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        (folder / "packaging").symlink_to(CHECKOUT / "packaging")
        (folder / "cluster.txt").write_text("node7\nnode8\n")
        (folder / "token").touch(0o600)
        (folder / "token").write_text(TOKEN)
        (folder / "acceptance.toml").write_text(
            '[[run]]\nbenchmark = "connect"\nconnections = 5\npattern = "ring"\n'
            'hosts = "node7,node8"\n')

    def run(self, example):
        for command in filter(is_for_a_cluster, example.commands):
            self._run(command)
        for server in self._servers.values():
            assert server.running or server.wait().returncode == 0, server.output

    def _shell(self, command):
        # The hosts share a home folder, in which the first command makes the token.
        home = f"unset RDMASCOPE_TOKEN; HOME={self.folder}; PATH={self.folder}:$PATH"
        return (*STRICT_SHELL, f"{home}; {self._settings}{for_the_lab(command)}")

    def _run(self, command):
        hosts = next((hosts for mark, hosts in SERVERS_OF.items() if mark in command), [])
        if command.startswith("PATH="):
            self._settings = for_the_lab(command) + "\n"
        elif hosts or command.startswith("rdmascope serve"):
            for host in hosts or [2]:
                self._serve(host, command)
        elif NEEDS.search(command):
            if "rdmascope " in command.partition("#")[0]:
                self._assert_understood(command)
        else:
            self._prepare_for(command)
            self._assert_works(command)

    def _serve(self, host, command):
        self._servers[host] = Process(*self._shell(command), host=host, cwd=self.folder)
        if "rdmascope serve" in command:
            wait_for_listener(self._servers[host], 7480)

    def _prepare_for(self, command):
        for name in re.findall(r"\S+\.json\b", command):
            if re.match("rdmascope (compare|report)", command) and \
                    not (self.folder / name).exists():
                self._assert_works(f"rdmascope connect --connections 5 --repeat 3 --json {name}")
        for host, name in (2, "node7|cluster.txt"), (3, "node8|cluster.txt"), (4, "node9"):
            if re.search(name, command) and "--launch" not in command and host not in self._servers:
                self._serve(host, "rdmascope serve --allow-mesh any")

    def _assert_works(self, command):
        outcome = run_command(*self._shell(command), cwd=self.folder, deadline=400)
        # The lab is too slow for the manual's bounds, and too noisy to judge speeds.
        judges = re.search("--expect|--device|rdmascope (compare|mesh)",
                           command) and "error:" not in outcome.stderr
        assert outcome.returncode in ((0, 1, 125) if judges else (0,)), str(outcome)

    def _assert_understood(self, command):
        if own := re.search(r"\brdmascope [a-z].*", command):
            assert_understood(run_command(*self._shell(own[0]), cwd=self.folder, deadline=400))
