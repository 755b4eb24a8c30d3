"""Solves that run side by side share their questions, and fail together."""

import threading

import pytest

from tightfit.core.cluster import convoy


def test_nested_members_share_each_call_in_a_fixed_order():
    calls = []

    def double(items):
        if convoy.is_member():
            return convoy.ask(double, items)
        calls.append(items)
        return [2 * item for item in items]

    def repeat(value):
        for _ in range(value % 10):
            (value,) = convoy.ask(double, [value])
        return value

    found = convoy.together(lambda tens: convoy.together(repeat, [tens + 1, tens + 2]), [10, 20])
    assert found == [[22, 48], [42, 88]]
    assert calls == [[11, 12, 21, 22], [24, 44]]


@pytest.mark.parametrize("in_server", [False, True])
def test_an_interruption_reaches_the_caller_and_ends_every_member(in_server):
    def server(items):
        if in_server:
            raise KeyboardInterrupt
        return items

    def forever(number):
        while convoy.ask(server, [number]) != [2]:
            pass
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        convoy.together(forever, range(4))
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
