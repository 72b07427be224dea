"""Runs a call in stock PyTorch and after `heddle.enable()`, for tests that compare the two."""

import warnings
from contextlib import contextmanager
from types import SimpleNamespace

import heddle


@contextmanager
def enabled(force=True):
    """Afterwards, the value has what was added to `heddle.stats()`."""
    before, counts = heddle.stats(), SimpleNamespace()
    heddle.enable(force=force)
    try:
        yield counts
    finally:
        heddle.disable()
        vars(counts).update({name: count - before[name] for name, count in heddle.stats().items()})


def _outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "Attempting to run cuBLAS")  # once in each new thread
        try:
            result = call()
        except Exception as error:
            result = error
    return result, [str(warning.message).split(" (Triggered")[0] for warning in caught]


def assert_as_stock(torch, call, **tolerances):
    """The same error, or the same warnings and tensors, strides included. Returns how many calls were served."""
    torch.set_warn_always(True)
    try:
        expected, expected_warnings = _outcome(call)
        with enabled() as counts:
            actual, actual_warnings = _outcome(call)
    finally:
        torch.set_warn_always(False)
    if isinstance(expected, Exception) or isinstance(actual, Exception):
        assert (type(actual), str(actual)) == (type(expected), str(expected)), (actual, expected)
    else:
        assert actual_warnings == expected_warnings, (actual_warnings, expected_warnings)
        tolerances = tolerances or {"rtol": 0, "atol": 0}
        torch.testing.assert_close(actual, expected, equal_nan=True, check_stride=True, **tolerances)
    return counts.served
