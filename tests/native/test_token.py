"""Both ends prove a token, which the first of them makes."""

import os
import socket
import stat

import pytest

from support.failure import assert_fails_well
from support.process import scratch_directory
from support.tool import Server, free_port, run, run_ok, start
from support.wire import Wire, frame, proof

SECRET = "0123456789abcdef-secret"
TCP = ("--transport", "tcp", "--connections", 1)
DEFAULT = ".config/rdmascope/token"


def private(contents):
    path = scratch_directory() / "token"
    path.touch(0o600)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def at(home):
    return {"HOME": home, "RDMASCOPE_TOKEN": ""}


def rank(number, ranks, port, *options, **more):
    return start("mesh", "--rank", number, "--ranks", ranks, "--root", f"127.0.0.1:{port}", *TCP,
                 "--pattern", "ring", *options, **more)


def test_a_shared_home_is_enough_and_anyone_else_is_told_what_to_copy(scratch):
    server = Server("--once", env=at(scratch))
    stranger = run("connect", server.peer, *TCP, env=at(scratch_directory()))
    assert_fails_well(stranger, "not the server's", f"copy ~/{DEFAULT}", returncode=1)
    assert_fails_well(run("connect", server.peer, *TCP, "--open"), "the client has none")
    run_ok("connect", server.peer, *TCP, env=at(scratch))
    assert str(scratch / DEFAULT) in server.wait().expect(0).stdout
    assert stat.S_IMODE((scratch / DEFAULT).stat().st_mode) == 0o600


def test_many_ranks_make_one_token_at_once(scratch):
    port = free_port()
    ranks = [rank(number, 12, port, "--timeout", "30s", env=at(scratch)) for number in range(12)]
    assert ranks[0].wait().expect(0).metrics["flows"] == 12
    assert os.listdir((scratch / DEFAULT).parent) == ["token"]


def test_a_run_on_one_host_needs_no_file_and_a_server_says_what_to_do_without_a_home(scratch):
    run_ok("connect", *TCP, env=at(scratch))
    assert not os.listdir(scratch)
    assert "--open" in run("serve", "--port", 0, env=at("/dev/null")).expect(2).stderr


def test_an_open_server_is_used_only_on_purpose():
    server = Server("--open")
    assert_fails_well(run("connect", server.peer, *TCP), "--open", returncode=1)
    run_ok("connect", server.peer, *TCP, "--open")


@pytest.mark.parametrize("answers", [
    [{"type": "welcome"}],
    [{"type": "challenge", "challenge": "c"}, {"type": "welcome"}],
    [{"type": "challenge", "challenge": "c"}, {"type": "proof", "proof": "0" * 64},
     {"type": "welcome"}]])
def test_a_server_that_proves_nothing_is_not_used(answers):
    with socket.create_server(("127.0.0.1", 0)) as impostor:
        client = start("connect", f"127.0.0.1:{impostor.getsockname()[1]}", *TCP)
        impostor.settimeout(30)
        with impostor.accept()[0] as connection:
            connection.sendall(b"".join(map(frame, answers)))
            assert_fails_well(client.wait(), "did not prove the token", returncode=1)


def test_a_proof_serves_only_once(server):
    first, second = Wire(server), Wire(server)
    for wire in first, second:
        wire.send("hello", timeout_ns=10**10, challenge="mine")
    challenge = first.receive()["challenge"]
    assert second.receive()["challenge"] != challenge
    for wire in first, second:
        wire.send("proof", proof=proof("client", "mine", challenge))
    assert first.receive()["type"] == "proof"
    assert "not the server's" in second.refusal()


@pytest.mark.parametrize("contents", [SECRET.encode() + b"\n", SECRET.encode() + b"\r\n",
                                      (SECRET + "\r\n").encode("utf-8-sig"),
                                      (SECRET + "\r\n").encode("utf-16")])
def test_a_token_reads_the_same_from_any_editor_and_is_never_shown(contents):
    server = Server(env={"RDMASCOPE_TOKEN": SECRET})
    outcome = run_ok("connect", server.peer, *TCP, "--token-file", private(contents))
    assert SECRET not in str(outcome.document) + outcome.output + server.stop().output


@pytest.mark.parametrize("contents, mode, problem", [
    (" \r\n", 0o600, "empty"), ("x" * 5000, 0o600, "longer than"), ("secret", 0o600, "shorter"),
    (SECRET, 0o644, "chmod 600"), (SECRET, 0o602, "chmod 600")])
@pytest.mark.parametrize("command", [("serve", "--port", 0), ("connect", "127.0.0.1", *TCP)])
def test_a_bad_token_file_is_a_usage_error(command, contents, mode, problem):
    (path := private(contents)).chmod(mode)
    assert problem in run(*command, "--token-file", path).expect(2).stderr


def test_it_says_who_can_reach_it():
    for arguments, words in [(("--open",), "anyone who can reach any address of this host"),
                             (("--open", "--bind", "127.0.0.1"), "anyone on this host"),
                             ((), "anyone with the token")]:
        server = Server(*arguments)
        server.wait_for_output(words)
        server.wait_for_output("64 sessions")


@pytest.mark.parametrize("other, refusal", [({"SLURM_JOB_ID": 8}, "another job"),
                                            ({"RDMASCOPE_TOKEN": SECRET}, "not the server's")])
def test_a_rank_of_another_job_or_user_takes_no_place(other, refusal):
    port, job = free_port(), {"SLURM_JOB_ID": 7}
    root = rank(0, 2, port, "--start-timeout", "1m", env=job)
    assert refusal in rank(1, 2, port, env=job | other).wait().expect(1).stderr
    rank(1, 2, port, env=job)
    assert root.wait().expect(0).metrics["flows"] == 2
