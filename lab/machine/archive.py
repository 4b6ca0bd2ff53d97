"""Packages from any Debian release, through an apt state of our own. Needs no privileges."""

import re
from pathlib import Path

from . import LabError, tools

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _mirror(label: str, fallback: str) -> str:
    """The address from which the host's apt takes the archive with this label."""
    listing = tools.output("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}")
    return next(iter(listing.decode().split()), fallback)


def _source(suite: str, architecture: str) -> str:
    if suite.endswith("-security"):
        mirror = _mirror("Debian-Security", "http://deb.debian.org/debian-security")
    else:
        mirror = _mirror("Debian", "http://deb.debian.org/debian")
    return f"deb [arch={architecture} signed-by={KEYRING}] {mirror} {suite} main\n"


class Archive:
    """The packages of `suites`. The host's proxy settings apply; its sources stay untouched."""

    def __init__(self, scratch: Path, suites: tuple[str, ...], architecture: str = "amd64") -> None:
        self._scratch = scratch
        for folder in ("lists/partial", "cache", "empty"):
            (scratch / folder).mkdir(parents=True)
        (scratch / "status").touch()
        (scratch / "sources.list").write_text(
            "".join(_source(suite, architecture) for suite in suites))
        (scratch / "apt.conf").write_text(f"""
            Dir::Etc::SourceList "{scratch}/sources.list";
            Dir::Etc::SourceParts "{scratch}/empty";
            Dir::Etc::PreferencesParts "{scratch}/empty";
            Dir::State::Lists "{scratch}/lists";
            Dir::State::Status "{scratch}/status";
            Dir::Cache "{scratch}/cache";
            APT::Architecture "{architecture}";
            APT::Architectures "{architecture}";
            Acquire::Languages "none";
            Acquire::Retries "3";
            #clear APT::Update::Post-Invoke;
            #clear APT::Update::Post-Invoke-Success;
        """)
        self._apt("apt-get", "update", "--error-on=any")

    def dependencies(self, package: str, pattern: str) -> list[str]:
        """The direct dependencies of `package` whose names match `pattern`."""
        listing = self._apt("apt-cache", "depends", package)
        return re.findall(rf"Depends: ({pattern})$", listing, re.MULTILINE)

    def unpack(self, package: str, destination: Path) -> None:
        self._apt("apt-get", "download", package)
        for deb in self._scratch.glob(f"{package}_*.deb"):
            tools.output("dpkg-deb", "-x", deb, destination)
            return
        raise LabError(f"apt-get did not download {package}")

    def _apt(self, program: str, *arguments: str) -> str:
        configuration = self._scratch / "apt.conf"
        return tools.output(program, "-c", configuration, *arguments, cwd=self._scratch).decode()
