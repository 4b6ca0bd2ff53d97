"""The manual's commands work as they are written."""

import pytest

from support.manual import Cluster, examples, run_elsewhere_by

pytestmark = [pytest.mark.full, pytest.mark.newest, pytest.mark.time_limit(900)]


@pytest.mark.parametrize("example", [example for example in examples()
                                     if not all(map(run_elsewhere_by, example.commands))], ids=str)
def test_example(example, scratch):
    Cluster(scratch).run(example)
