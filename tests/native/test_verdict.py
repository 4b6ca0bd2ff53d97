"""One verdict, in the exit code and in every output; and points that only a name tells apart."""

import json
import re
from xml.etree import ElementTree

import pytest

from support.prometheus import samples_in, values_of
from support.results import write
from support.tool import Server, run, run_ok

TCP_RUN = '[[run]]\nbenchmark = "connect"\ntransport = "tcp"\nconnections = 3\n'


@pytest.mark.parametrize("plan, outcome, status", [
    (TCP_RUN, "pass", 0), (TCP_RUN + 'expect = "completed > 3"\n', "fail", 1),
    (TCP_RUN + '[[run]]\nbenchmark = "check"\ndevice = "absent0"\n', "unsupported", 3)],
    ids=lambda value: value if str(value).isalpha() else "")
def test_every_output_shows_the_same_verdict(scratch, plan, outcome, status):
    (scratch / "plan.toml").write_text(plan)
    ran = run("run", scratch / "plan.toml", "--json", scratch / "r.json", "--junit",
              scratch / "r.xml", "--prometheus", scratch / "r.prom").expect(status)
    assert ran.document["verdict"]["outcome"] == outcome
    assert bool(ran.document["verdict"]["reasons"]) == (status != 0)
    assert ran.stdout.splitlines()[-1].startswith(outcome.upper())
    assert ElementTree.parse(scratch / "r.xml").getroot().get("name") == f"verdict: {outcome}"
    samples = samples_in((scratch / "r.prom").read_text())
    assert values_of(samples, "verdict", f'"{outcome}"') == [1]
    assert sum(values_of(samples, "verdict")) == 1
    for options in [], ["--markdown"], ["--html", "-"]:
        text = run_ok("report", scratch / "r.json", *options).stdout
        assert set(re.findall(r"\b(PASS|FAIL|UNSUPPORTED):", text)) == {outcome.upper()}, options


def test_a_view_shows_the_verdict_of_the_file_and_makes_none_of_its_own(scratch):
    document = run_ok("connect", "--transport", "tcp", "--connections", 3).document
    document["verdict"] = {"outcome": "undecided", "reasons": ["the dog looked slow"]}
    (scratch / "r.json").write_text(json.dumps(document))
    for options in [], ["--markdown"], ["--html", "-"]:
        text = run_ok("report", scratch / "r.json", *options).stdout
        assert "UNDECIDED" in text and "the dog looked slow" in text and "PASS" not in text


def test_an_undecided_comparison_is_no_pass_in_junit():
    results = run_ok("connect", "--transport", "tcp", "--connections", 3).document["results"]
    text = run("compare", write(results), write(results), "--junit", "-").expect(125).stdout
    assert ElementTree.fromstring(text)[0].get("errors") == "1"


def results_of(scratch, runs, *options):
    (scratch / "plan.toml").write_text("".join(f"{TCP_RUN}repeat = 5\n{keys}\n" for keys in runs))
    return run_ok("run", scratch / "plan.toml", *options).document["results"]


def steady(results, slow=()):
    """With rates that vary by 1%, and are half as high at these places."""
    return write([{**one, "metrics": {"connections_per_second":
                                      (1000 + 3 * (place % 5)) / (2 if place in slow else 1)}}
                  for place, one in enumerate(results)])


def compare(old, new):
    return run("compare", old, new, "--figures", "connections_per_second")


@pytest.mark.parametrize("key", ["peer", "name"])
def test_runs_that_differ_only_in_their_peer_or_name_stay_apart(scratch, key):
    names = [Server().peer if key == "peer" else f"node{number}" for number in range(4)]
    results = results_of(scratch, [f'{key} = "{name}"' for name in names], "--prometheus",
                         scratch / "r.prom", "--csv", scratch / "r.csv")
    reasons = compare(steady(results), steady(results, range(5, 10))).expect(1).document[
        "verdict"]["reasons"]
    assert len(reasons) == 1 and names[1] in reasons[0]
    samples = samples_in((scratch / "r.prom").read_text())
    for name in names:
        assert len(values_of(samples, "connections_per_second", f'"{name}"')) == 1
        assert name in (scratch / "r.csv").read_text()


def test_a_baseline_against_one_host_compares_with_a_run_against_another(scratch):
    old, new = (results_of(scratch, [f'name = "{name}"\npeer = "{Server().peer}"'])
                for name in ("old", "new"))
    compare(steady(old), steady(new)).expect(0)
    compare(steady(old), steady(new, range(5))).expect(1)


def test_a_file_that_names_no_peer_still_compares(scratch):
    results = results_of(scratch, [f'peer = "{Server().peer}"' for _ in range(2)])
    unnamed = [{**one, "parameters": {key: value for key, value in one["parameters"].items()
                                      if key not in ("peer", "run_name")}} for one in results]
    compare(steady(unnamed), steady(results)).expect(0)
    compare(steady(results), steady(unnamed, range(10))).expect(1)
