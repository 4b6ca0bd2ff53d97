"""Few cases in place of a cross product."""

import itertools


def _pairs_in(case):
    return set(itertools.combinations(enumerate(case), 2))


def pairwise(*choices, allowed=lambda *case: True):
    """Cases in which every value of each choice meets every value of each other one."""
    cases = [case for case in itertools.product(*choices) if allowed(*case)]
    missing = set().union(*map(_pairs_in, cases))
    chosen = []
    while missing:
        chosen.append(max(cases, key=lambda case: len(_pairs_in(case) & missing)))
        missing -= _pairs_in(chosen[-1])
    return chosen
