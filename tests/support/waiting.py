import time


def wait_until(condition, seconds=30.0):
    """Wait for a condition. The limit only ends a hang; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)
