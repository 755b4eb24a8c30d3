"""A slice of the campaign, and proof that its judge can fail."""

import itertools
from dataclasses import replace

import pytest

from campaign import sabotage
from campaign.runner import FAMILIES, attempt, family_of, supervised

SEED = 0


def outcomes(family, count, tamper=None):
    indices = (index for index in itertools.count() if family_of(index) == family)
    return (attempt(SEED, index, tamper).outcome for index in itertools.islice(indices, count))


def kinds(found):
    return (finding.kind for outcome in found for finding in outcome.faults)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_slice_has_no_fault(family):
    found = list(outcomes(family, 40))
    assert {each.index: each.faults for each in found if each.faults} == {}
    # An oracle that fell short of the answers would prove nothing about their bounds.
    assert sum(each.matched for each in found) >= 0.9 * sum(each.certificates for each in found) > 0


def test_an_answer_that_the_conic_solver_left_outside_a_ball_is_not_called_optimal():
    outcome = attempt(11, 7503, None).outcome
    assert (family_of(7503), outcome.certificates, outcome.faults) == ("noise", 1, [])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_spoiled_answer_is_caught(family):
    assert "wrong objective" in kinds(outcomes(family, 40, sabotage.spoil_the_answer))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_raised_bound_is_caught(family):
    # Small problems of these families are solved exactly, so they seldom have a gap to close.
    exact = family in ("subset", "detector", "transport")
    tamper = sabotage.overstate if exact else sabotage.close_the_gap
    assert "false bound" in kinds(outcomes(family, 1000, tamper))


def test_a_problem_is_the_same_alone_as_among_others():
    together = [replace(each, seconds=0) for each in supervised(SEED, [5, 14, 25])]
    assert together[2] == replace(attempt(SEED, 25).outcome, seconds=0)


@pytest.mark.parametrize(("tamper", "kind"), [(sabotage.hang, "hang"), (sabotage.die, "crash")])
def test_a_lost_process_is_a_finding(tamper, kind):
    assert list(kinds(supervised(SEED, [14], 0.5 if kind == "hang" else 20, tamper))) == [kind]
