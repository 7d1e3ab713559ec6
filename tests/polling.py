import time


def wait_until(predicate, timeout_s=120):
    """Poll `predicate`, and return its first truthy result."""
    deadline = time.monotonic() + timeout_s
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"The condition was not met within {timeout_s} s."
        time.sleep(0.2)
    return result
