import pytest

from longtake.parallel import concurrently


def test_results_keep_their_order_and_few_items_are_taken_ahead():
    taken = []
    items = (taken.append(number) or number for number in range(20))
    for number, square in enumerate(concurrently(lambda each: each**2, items, 3)):
        assert square == number**2
        assert len(taken) <= number + 4
    assert len(taken) == 20


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(concurrently(lambda each: 1 / each, [2, 1, 0, 3], 2))
