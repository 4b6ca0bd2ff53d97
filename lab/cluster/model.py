"""The adapter model's process, and the files through which programs find its adapters."""

import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import hosts
from .ports import ETHERNET, FIRST_NODE, RAILS, Port

NODES = hosts.RUN / "nodes"
ANSWER_SECONDS = 60


def make_nodes() -> None:
    """Once on a machine's hosts, before any Model. The kernel's own nodes stay within reach."""
    (NODES / "kernel").mkdir(parents=True)
    hosts.mount("/dev/infiniband", NODES / "kernel")
    for rail in *RAILS, ETHERNET:
        node = NODES / f"uverbs{FIRST_NODE + rail}"
        node.touch()
        hosts.mount("/dev/zero", node)


def _link(path: Path, target: Path | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_symlink():
        path.symlink_to(target)


def _write(path: Path, text: str) -> None:
    """A program may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(".new")
    new.write_text(text)
    new.replace(path)


class Model:
    """Change `ports` at will, and then call `update`. Only their names must stay."""

    def __init__(self, build: Path, ports: list[Port]) -> None:
        self.ports = ports
        self.directory = Path(tempfile.mkdtemp(dir=hosts.RUN, prefix="model-"))
        self.environment = {"ADAPTER_MODEL": str(self.directory),
                            "LD_PRELOAD": str(build / "librdmascope-adapter-node.so")}
        self._rows: set[str] = set()
        self._violations_taken = 0
        (self.directory / "real-sys").mkdir()
        with open(self.directory / "log", "w") as log:
            self._process = subprocess.Popen(
                [build / "rdmascope-adapter", self.directory], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=log, bufsize=0, start_new_session=True)

    def port(self, host: int = 1, rail: int = ETHERNET) -> Port:
        return next(port for port in self.ports if (port.host, port.rail) == (host, rail))

    def tree_of(self, host: int) -> Path:
        """Its `class`, `bus/pci/devices` and `module` cover those of /sys, and `dev` the nodes."""
        tree = self.directory / f"host{host}"
        if not tree.exists():
            _write(tree / "class/infiniband_verbs/abi_version", "6\n")
            for name in os.listdir("/sys/class"):
                if not name.startswith("infiniband") or name == "infiniband_cm":
                    _link(tree / "class" / name, f"{self.directory}/real-sys/class/{name}")
            (tree / "dev").mkdir()
            for node in (NODES / "kernel").iterdir():
                _link(tree / "dev" / node.name, node)
        return tree

    def update(self) -> None:
        rows = [port.table_row() for port in self.ports]
        # libibverbs lists devices in their folder's order, which on most kernels is newest first.
        for port, row in zip(self.ports[::-1], rows[::-1]):
            if row not in self._rows:
                self._describe(port)
        if self._rows != set(rows):
            self._rows = set(rows)
            _write(self.directory / "ports", "".join(rows))
            self.objects()

    def _describe(self, port: Port) -> None:
        tree = self.tree_of(port.host)
        _link(tree / f"dev/uverbs{port.node}", NODES / f"uverbs{port.node}")
        if port.pci_directory:
            _link(tree / f"class/infiniband/{port.name}/device", port.pci_directory)
        for name, text in port.sysfs_files().items():
            _write(tree / "class" / name, f"{text}\n")

    def objects(self) -> dict[str, int]:
        """How many of each kind programs hold, over all hosts: {"qp": 2, ...}."""
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(b"?")
        is_ready = select.select([self._process.stdout], [], [], ANSWER_SECONDS)[0]
        if not is_ready or not (answer := self._process.stdout.readline().decode()):
            raise OSError(f"the adapter model does not answer:\n{self._log()}")
        return {kind: int(count) for kind, count in (word.split("=") for word in answer.split())}

    def _log(self) -> str:
        return (self.directory / "log").read_text()

    def records(self, kind: str) -> list[str]:
        lines = (line.partition(" ") for line in self._log().splitlines())
        return [text for its, _, text in lines if its == kind]

    def take_violations(self) -> list[str]:
        """Those since the last call."""
        new = self.records("violation")[self._violations_taken:]
        self._violations_taken += len(new)
        return new

    def close(self) -> None:
        try:
            self._process.communicate(timeout=ANSWER_SECONDS)
        finally:
            self._process.kill()
            log = self._log()
            shutil.rmtree(self.directory)
        if self._process.returncode != 0:
            raise OSError(f"the adapter model ended with {self._process.returncode}:\n{log}")
