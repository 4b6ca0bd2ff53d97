"""perftest's command line, as far as it is read without a device."""

import pytest

from support.paths import OLD_TOOLS
from support.perftest import BANDWIDTH, LATENCY
from support.process import run_command
from support.tool import run


@pytest.mark.parametrize("program", BANDWIDTH + LATENCY)
def test_each_name_is_a_command_and_a_link(program):
    assert run(program, "-V").expect(0).stdout == "Version: 6.24\n"
    assert "--report_gbits" in run_command(OLD_TOOLS / program, "-h").expect(0).stdout


@pytest.mark.parametrize("words", [
    "node7 -Fb -s64K -n 0x20 --report_gbit --ib-dev=mlx5_0 --out_json_f x", "-aRq4 -- node7",
    "--size 1M node7 --iters 5 --source_ip 192.0.2.9 --perform --disable_pcie --run_inf -D 1"])
def test_flags_are_read_as_getopt_long_reads_them(words):
    """An unknown device ends it after all flags have passed."""
    arguments = ["-d", "none0", *words.replace("mlx5_0", "none0").split()]
    outcome = run_command(OLD_TOOLS / "ib_write_bw", *arguments, env={"POSIXLY_CORRECT": 1})
    assert "device" in outcome.expect(3).stderr


@pytest.mark.parametrize("line, words", [
    ("ib_write_bw -O", "cannot honour --dualport (-O)"),
    ("ib_send_bw --mc", "cannot honour --mcg"),
    ("ib_write_bw --use_neuron=0", "cannot honour --use_neuron"),
    ("ib_write_bw -c XRC", "one of RC, UC, UD"),
    ("ib_write_bw --rate_limit 1 --rate_limit_type=HW", "one of SW"),
    ("ib_write_bw --report", "--report is ambiguous"),
    ("ib_write_bw --report_gbitss", "did you mean --report_gbits"),
    ("ib_write_bw -FY", "--ethertype (-Y) needs a value"),
    ("ib_write_bw -F9", "has no option -9"),
    ("ib_write_bw --all=1", "--all (-a) takes no value"),
    ("ib_write_bw node7 node8", "did not expect 'node8'"),
    ("ib_write_bw -n 4", "at least 5"),
    ("ib_write_bw -T 41", "-T needs -R"),
    ("ib_write_bw -a -D 5", "-a does not go with -D"),
    ("ib_write_bw -D 4 -f 2", "leave nothing"),
    ("ib_write_bw -l 3", "-n 5000 is no multiple of -l 3"),
    ("ib_write_bw -l 200", "does not fit"),
    ("ib_write_bw -m 1500", "-m cannot be 1500"),
    ("ib_write_bw -c UD", "-c UD does not apply to ib_write_bw"),
    ("ib_write_bw --output=latency", "does not apply"),
    ("ib_write_bw --out_json --out_json_file /none/x.json", "--out_json_file"),
    ("ib_write_bw --use_cuda_dmabuf", "needs --use_cuda"),
    ("ib_write_lat --use_cuda=0", "--write_with_imm"),
    ("ib_write_lat -q 2", "-q does not apply to ib_write_lat"),
    ("ib_read_lat --report-histogrm -I 8", "-I does not apply"),
    ("ib_atomic_bw -s 16", "-s other than 8")])
def test_a_flag_that_cannot_be_honoured_is_refused_by_name(line, words):
    outcome = run(*line.split()).expect(2)
    assert words in outcome.stderr and "remedy" in outcome.stderr and not outcome.stdout
