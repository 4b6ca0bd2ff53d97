"""The file of scripts/portable, and its packages, on systems other than the one that built it."""

import re
import shutil

import pytest

from support.device import Device
from support.paths import CHECKOUT
from support.process import run_command, shell
from support.tool import Server

BUILT = CHECKOUT / "build/portable"
PORTABLE = BUILT / "rdmascope"
pytestmark = [pytest.mark.full, pytest.mark.time_limit(600),
              pytest.mark.skipif(not PORTABLE.exists(), reason="needs scripts/portable")]

# RHEL 8.0 has glibc 2.28 and rdma-core 22, and Ubuntu 20.04 has later ones.
NEWEST_VERSIONS = {"GLIBC": (2, 28), "IBVERBS": (1, 5), "RDMACM": (1, 1)}
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1",
         "ld-linux-x86-64.so.2"}
FEW = ("--iterations", 20, "--wait", "event")


def test_it_needs_only_old_versions_of_three_libraries():
    linking = shell(f"readelf --wide --dynamic --version-info {PORTABLE}")
    assert set(re.findall(r"NEEDED.*\[(.*)\]", linking)) - GLIBC == {"libibverbs.so.1",
                                                                     "librdmacm.so.1"}
    assert "PATH)" not in linking
    versions = re.findall(r"Name: (\w+?)_([\d.]+) ", linking)
    assert {library for library, _ in versions} == set(NEWEST_VERSIONS)
    assert [(library, version) for library, version in versions
            if tuple(map(int, version.split("."))) > NEWEST_VERSIONS[library]] == []


def test_it_lends_the_hosts_libraries_none_of_its_own():
    assert not re.search(r"\b(nl_|hwloc_|udev_)", shell(f"nm --dynamic {PORTABLE}"))


def entering(name, installed, scratch):
    """The words before a command that runs in that root. The guest's writes there do not last."""
    root = installed
    if name == "oldest":
        root = installed / "x86_64-conda-linux-gnu/sysroot"
    for folder in "lib", "lib64":
        if not (root / folder).exists():
            (root / folder).symlink_to(f"usr/{folder}")
    shutil.copy(PORTABLE, scratch)
    # conda-forge's rdma-core looks for its providers where it was installed.
    mounts = "".join(f"mkdir -p {root}{folder}; mount --rbind {folder} {root}{folder}; "
                     for folder in ("/proc", "/sys", "/dev", scratch, f"{installed}/lib",
                                    f"{installed}/etc"))
    libraries = f"export LD_LIBRARY_PATH={installed}/lib; " if name == "oldest" else ""
    return "unshare", "-m", "sh", "-ec", f'{mounts}{libraries}exec chroot {root} "$@"', "sh"


@pytest.mark.parametrize("name", ["oldest", "debian-12", "debian-13"])
def test_it_runs_in_a_bare_root(name, peer, scratch):
    prefix = entering(name, peer(name), scratch)

    def run_there(*words):
        result = scratch / f"{words[0]}.json"
        return run_command(scratch / "rdmascope", *words, "--json", result, prefix=prefix,
                           json=result, deadline=200).expect(0)

    (scratch / "token").touch(0o600)
    (scratch / "token").write_text("a secret that is long enough")
    token = ("--token-file", scratch / "token")
    server = Server(*token)
    assert "rxe0" in run_there("devices").stdout
    assert run_there("connect", server.peer, *token, "--connections", 9).metrics["completed"] == 9
    for options in ("--op", "read"), ("--op", "send", "--join", "cm"), ("--post", "builder"):
        if name != "oldest" or "builder" not in options:
            assert run_there("bandwidth", "--size", "4K", "--verify", *FEW, *options).metrics[
                "messages"] == 20
    assert run_there("latency", server.peer, *token, *FEW).step("round_trip")["count"] == 20
    run_there("doctor", server.peer, *token)
    run_there("startup", "--iterations", 1)
    assert len(run_there("resource", "all", "--count", 2).results) > 8


def test_devx_objects_are_destroyed_by_ioctl():
    """Debian 12's headers are too old for this."""
    device = Device(modes=["stand-ins"])
    run_command(PORTABLE, "resource", "cq", "--devx", "--destroy", "ioctl", "--count", 3,
                env=device.env).expect(0)
    device.assert_clean()


# Debian's rpm knows of no installed library, so it cannot check the dependencies.
@pytest.mark.parametrize("kind, install", [
    ("rpm", "rpm --root {root} --nodeps --install {package}"),
    ("deb", "dpkg-deb --extract {package} {root}")])
def test_a_package_installs_and_runs(kind, install, scratch):
    [package] = BUILT.glob(f"*.{kind}")
    shell(install.format(root=scratch, package=package))
    assert "alloc lat" in shell(f"{scratch}/usr/libexec/rdmascope/rdma_resource_lat -R pd")
    assert (scratch / "usr/share/doc/rdmascope/bundled/libnl-3-dev/copyright").exists()


def test_the_rpm_requires_the_libraries_and_owns_no_folder_of_the_system():
    [package] = BUILT.glob("*.rpm")
    required = shell(f"rpm --query --package --requires {package}")
    assert "libibverbs.so.1" in required and "librdmacm.so.1" in required
    assert "python" not in required
    assert [path for path in shell(f"rpm --query --package --list {package}").split()
            if "rdmascope" not in path and "zsh/" not in path] == []
