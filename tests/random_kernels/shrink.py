"""Cuts a failing random kernel down to a few lines."""

import re
from dataclasses import replace

from random_kernels.case import Line


def _end_of_statement(lines, start):
    end = start + 1
    while end < len(lines) and lines[end].depth > lines[start].depth:
        end += 1
    return end + ("{" in lines[start].text)


def _without_unused_parameters(case):
    words = set(re.findall(r"\w+", " ".join([case.grid, *(line.text for line in case.lines)])))
    named = [array for array in case.arrays if array.name in words]
    bound = {extent for array in named for extent in array.extents}
    needed = {array.alias for array in named} | (words - bound)
    arrays = [array for array in case.arrays if array in named or needed & {array.name, *array.extents}]
    scalars = {name: scalar for name, scalar in case.scalars.items() if name in words}
    helpers = [helper for helper in case.helpers if re.findall(r"\w+", helper)[1] in words]
    return replace(case, arrays=arrays, scalars=scalars, helpers=helpers)


def _with_simpler_statement(case, at):
    lines, end = case.lines, _end_of_statement(case.lines, at)
    line = lines[at]
    if line.text == "}":
        return
    substitutes = [[]]
    if line.simpler:
        substitutes.append([Line(line.simpler, line.depth)])
    if end > at + 1:
        substitutes.append([replace(inner, depth=inner.depth - 1) for inner in lines[at + 1 : end - 1]])
    for substitute in substitutes:
        yield _without_unused_parameters(replace(case, lines=[*lines[:at], *substitute, *lines[end:]]))


def _with_simpler_launch(case):
    for name in case.hints:
        yield replace(case, hints={other: value for other, value in case.hints.items() if other != name})
    if case.options:
        yield replace(case, options={})
    if case.attributes:
        yield replace(case, attributes=[])
    for at, array in enumerate(case.arrays):
        plain = replace(array, order=tuple(range(len(array.shape))), pitch_multiple=16, offset=0, step=1)
        if plain != array:
            yield replace(case, arrays=[*case.arrays[:at], plain, *case.arrays[at + 1 :]])


def shrink(case, still_fails):
    """Goes from the last statement to the first, so that uses are gone before their definitions come up."""
    for at in reversed(range(len(case.lines))):
        case = next(filter(still_fails, _with_simpler_statement(case, at)), case)
    while simpler := next(filter(still_fails, _with_simpler_launch(case)), None):
        case = simpler
    return case
