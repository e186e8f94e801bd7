"""What ptxas's log must say of code that is meant to be fast."""

import re


def check_log(log):
    assert re.findall(r"(\d+) bytes spill (?:stores|loads)", log) == ["0", "0"], log
    assert not re.search(r"C75\d\d", log), log  # which tell of serialization, or of a wait that was added
