import pytest

import harness  # noqa: F401 (it puts tilec on the path)
import tilec


@pytest.fixture
def findings():
    """Sanitizes a call, and gives the errors and notes as "LINE: message"."""

    def run(source, *arguments, **named):
        (kernel,) = (module := tilec.compile(source, name="k.tile"))
        try:
            module[kernel].with_options(sanitize=True)(*arguments, **named)
        except tilec.SanitizerError as error:
            lines = [line.split(":", 3) for line in str(error).splitlines() if line.startswith("k.tile:")]
            return [f"{line}:{message}" for _, line, _, message in lines]
        return []

    return run
