"""What the end-to-end tests share. docs/lab.md shows how to use it."""

import pytest

pytest.register_assert_rewrite("support.failure", "support.mesh", "support.outcome")
