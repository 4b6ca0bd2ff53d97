"""The files that are kept current while a run lasts, and the built-in plans' text."""

import json
import signal

import pytest

from support.process import wait_until
from support.prometheus import samples_in, values_of
from support.tool import Server, run, run_ok, start

TCP = ("connect", "--transport", "tcp")


def test_a_killed_run_leaves_its_finished_points_marked_as_unfinished(scratch):
    path, metrics = scratch / "night.json", scratch / "night.prom"
    client = start(*TCP, "--connections", 2, "--repeat", 100_000, "--json", path, "--prometheus",
                   metrics)
    wait_until(lambda: path.exists() and len(json.loads(path.read_text())["results"]) >= 3,
               "three points")
    client.signal(signal.SIGKILL)
    outcome = client.wait()
    assert outcome.document["unfinished"] is True
    assert [result["repetition"] for result in outcome.results] == list(range(len(outcome.results)))
    assert values_of(samples_in(metrics.read_text()), "finished") == [0]
    assert "this file is unfinished" in run_ok("report", path).stdout
    assert "INTERRUPTED" in run_ok("report", path, "--html", "-").stdout


def test_prometheus_has_each_point_s_last_repetition_in_seconds(scratch):
    path = scratch / "metrics.prom"
    outcome = run_ok(*TCP, "--connections", "2,3", "--repeat", 2, "--prometheus", path, "--expect",
                     "failed == 0")
    assert "unfinished" not in outcome.document
    samples = samples_in(path.read_text())
    assert values_of(samples, "finished") == values_of(samples, "checks_passed") == [1]
    assert values_of(samples, "completed") == [2, 3]
    assert values_of(samples, "elapsed_seconds",
                     'connections="3"') == [outcome.results[3]["elapsed_ns"] / 1e9]
    assert values_of(samples, "step_seconds_count", 'connections="3"', '"full_connect"') == [3]


def test_two_files_share_no_series(scratch):
    for name in "a.prom", "b.prom":
        run_ok(*TCP, "--connections", 2, "--prometheus", scratch / name)
    first, second = (samples_in((scratch / name).read_text()) for name in ("a.prom", "b.prom"))
    assert not first.keys() & second.keys()
    # A busy host may mark only one of the runs.
    assert len({sum("_disturbed{" not in name for name in one) for one in (first, second)}) == 1


def test_a_mesh_has_its_totals_in_prometheus(scratch):
    path = scratch / "metrics.prom"
    hosts = ",".join(Server("--allow-mesh", "127.0.0.1").peer for _ in range(2))
    run_ok("mesh", "--hosts", hosts, "--transport", "tcp", "--connections", 3, "--prometheus", path)
    samples = samples_in(path.read_text())
    assert values_of(samples, "endpoints", 'command="mesh"', 'benchmark="connect"') == [2]


def test_users_text_stays_inside_its_label(scratch):
    path, plan = scratch / "metrics.prom", scratch / "plan.toml"
    plan.write_text('[[run]]\nbenchmark = "bandwidth"\ndevice = "a\\"} 1 \\\\n"\n')
    assert run("run", plan, "--prometheus", path).returncode != 0
    assert values_of(samples_in(path.read_text()), "ok", r'device="a\"} 1 \\n"') == [0]


@pytest.mark.parametrize("name", ["nccl", "kv-cache", "storage", "rpc"])
def test_a_built_in_plan_can_be_printed_and_changed_and_a_file_of_its_name_wins(scratch, name):
    text = run_ok("run", name, "--show", json=False).stdout
    assert text.startswith("# Imitates") and "It leaves out" in text and len(text.splitlines()) < 40
    runs = text.count("[[run]]")
    assert f"{runs} runs" in run_ok("run", name, "--check", cwd=scratch).stdout
    (scratch / name).write_text(text + '[[run]]\nbenchmark = "latency"\n')
    assert f"{runs + 1} runs" in run_ok("run", name, "--check", cwd=scratch).stdout


@pytest.mark.parametrize("command, words", [
    ("bandwidth --mix write:8 --op read", "leave --op and --size out"),
    ("bandwidth --mix send:8 --qp-type ud", "only RC"),
    ("bandwidth --access random", "--regions or --working-set"),
    ("bandwidth --regions 100 --working-set 1M", "give at least 6553600"),
    ("bandwidth --op fetch-add --sge 2", "one scatter/gather entry"),
    ("bandwidth --size 2 --sge 3", "cannot have 3 SGEs"),
    ("bandwidth --reads-in-flight 2", "only READs and atomics"),
    ("bandwidth --flow-label 7 --join cm", "rdma_cm chooses"),
    ("bandwidth --keep-going --iterations 5", "until --duration ends"),
    ("bandwidth --keep-going --qp-type uc", "no connection"),
    ("latency --keep-going --load write:8", "neither --churn nor --load"),
    ("latency --op read --reply-size 8", "is answered"),
    ("latency --load write", "--load cannot have 'write'"),
    ("latency --load-tos 8", "no --load"),
    ("latency --live x --prometheus x", "both name x"),
    ("latency --precision 0%", "above 0%"),
    ("latency --precision 1% --iterations 5", "--duration is its limit"),
    ("bandwidth --precision 1% --bidirectional", "sees every message arrive"),
    ("bandwidth --post list --qp-type srd", "only through ibv_wr_*"),
    ("connect --profile x --json x", "both name x"),
    ("resource pd --profile x --destroy crash", "that is killed"),
    ("registration --threads 2", "one thread")])
def test_options_that_would_mean_nothing_are_refused(scratch, command, words):
    assert words in run(*command.split(), cwd=scratch).expect(2).stderr
