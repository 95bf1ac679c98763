"""Property tests that fail if nearly all their examples are refused, and so check nothing."""

from hypothesis import given, settings
from hypothesis import strategies as st


def fuzz(*strategies, examples=40):
    """Like `given`. The test returns something true once an example has reached its assertions."""

    def decorate(check):
        def test():
            reached = []

            @settings(max_examples=examples)
            @given(st.tuples(*strategies))
            def attempt(arguments):
                reached.append(bool(check(*arguments)))

            attempt()
            assert sum(reached) >= len(reached) / 10, f"only {sum(reached)} of {len(reached)} were checked"

        return test

    return decorate
