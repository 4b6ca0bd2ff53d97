"""Mixes of options that latency, bandwidth and check refuse before they look for a device."""

import pytest

from support.tool import run


@pytest.mark.parametrize("command, reason", [
    ("latency --op write --size 0", "marker"),
    ("latency --op write --size 0..8", "marker"),
    ("latency --op write --wait event", "no event"),
    ("latency --stream --op send", "WRITEs"),
    ("latency --stream --qp-type uc", "lost"),
    ("latency --qp-type ud --size 8K", "MTU"),
    ("bandwidth --qp-type ud --size 2K --mtu 1024", "MTU"),
    ("bandwidth --qp-type ud --op write", "UD has no --op write"),
    ("bandwidth --qp-type uc --op read", "UC has no --op read"),
    ("bandwidth --qp-type uc --retry-count 3", "only RC"),
    ("bandwidth --op fetch-add --size 16", "8 bytes"),
    ("bandwidth --op cmp-swap --align 4", "aligned"),
    ("bandwidth --op read --inline 64", "inline"),
    ("bandwidth --op write --srq", "no receives"),
    ("bandwidth --iterations 5 --duration 1s", "only one"),
    ("bandwidth --iterations 0", "at least 1"),
    ("bandwidth --size 2G", "at most 1G"),
    ("bandwidth --churn cq", "connect, mr or qp"),
    ("bandwidth --churn mr:0", "mr:500"),
    ("bandwidth --memory gpu", "give host, cuda or rocm"),
    ("bandwidth --peer-memory cuda:x", "--peer-memory cannot be"),
    ("bandwidth --memory cuda --inline 8", "send inline"),
    ("latency --peer-memory rocm --inline 8", "send inline"),
    ("latency --op write --peer-memory cuda", "--op write-imm"),
    ("latency --stream --memory cuda:0", "marker"),
    ("bandwidth --memory cuda --odp explicit", "--odp"),
    ("bandwidth --memory cuda --huge-pages 2M", "for host memory"),
    ("bandwidth --gpu-registration dmabuf", "for GPU memory"),
    ("resource rereg --memory cuda", "rereg"),
    ("check --connections 0", "at least 1"),
    ("check --mtu 300", "256, 512"),
])
def test_a_bad_mix_is_refused_with_its_reason(command, reason):
    assert reason in run(*command.split(), json=False).expect(2).stderr
