"""Runs the Python blocks of one page in one namespace: a JSON string in, and a traceback or null out."""

import contextlib
import json
import sys
import traceback

namespace = {"__name__": "__main__"}
for line in sys.stdin:
    failure = None
    with contextlib.redirect_stdout(sys.stderr):
        try:
            exec(json.loads(line), namespace)
        except Exception:
            failure = traceback.format_exc()
    print(json.dumps(failure), flush=True)
