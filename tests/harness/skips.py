"""The ceilings on skipped tests, so that a test cannot stop running unnoticed."""

from collections import Counter

NO_GPU = "needs a GPU: run `make test-gpu`"
TOO_LARGE = "the random kernel does not fit the GPU"

# Of the cases of a test that makes random kernels. One more is allowed, for small batches.
TOO_LARGE_SHARE = 0.1
# For want of a tool that need not be installed, such as nvcc.
OTHER_SKIPS = 8


def _function(report):
    return report.nodeid.partition("[")[0]


def excess(reports):
    """A complaint for each ceiling that the reports of a run pass."""
    reports = [report for report in reports if not (report.skipped and NO_GPU in report.longrepr[2])]
    skipped = [report for report in reports if report.skipped]
    cases = Counter(map(_function, reports))
    too_large = Counter(_function(report) for report in skipped if TOO_LARGE in report.longrepr[2])
    complaints = [
        f"{function} skipped {count} of {cases[function]} kernels, and may skip {TOO_LARGE_SHARE:.0%}"
        for function, count in too_large.items()
        if count > 1 + TOO_LARGE_SHARE * cases[function]
    ]
    if (others := len(skipped) - too_large.total()) > OTHER_SKIPS:
        complaints.append(f"{others} tests that need no GPU were skipped, and at most {OTHER_SKIPS} may be")
    return complaints
