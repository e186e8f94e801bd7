"""What `explain` says about a whole kernel."""

from harness import explain


def schedule(source, *flags):
    return {choice["name"]: choice for choice in explain(source, *flags)["schedule"]}


def applied(source, *flags):
    return {name for name, choice in schedule(source, *flags).items() if choice["applied"]}
