"""What Soft-iWARP lacks. A test that was written for Soft-RoCE skips when it asks for that."""

import itertools

import pytest

LACKS = {
    "--qp-type": dict.fromkeys(("uc", "ud", "srd"), "iWARP has only RC queue pairs"),
    "--op": {"fetch-add": "Soft-iWARP has no atomics", "cmp-swap": "Soft-iWARP has no atomics",
             "write-imm": "Soft-iWARP has no immediates"},
    "--join": dict.fromkeys(("manual", "pool"), "iWARP joins only through rdma_cm"),
    "--qp": dict.fromkeys(("none", "mimic"), "iWARP connects only real queue pairs"),
}


def skip_if_lacking(command):
    for option, values in itertools.pairwise(command):
        for value in values.split(","):
            if reason := LACKS.get(option, {}).get(value):
                pytest.skip(reason)
