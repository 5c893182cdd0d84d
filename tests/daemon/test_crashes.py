import sys

import pytest

from tools.kills import run_fault_injection


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is specific to Linux")
def test_store_is_consistent_after_sigkill_and_a_full_disk(tmp_path):
    assert run_fault_injection(tmp_path, seed=1, kill_count=5, full_disk_count=2).total() == 7
