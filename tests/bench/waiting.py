"""Wait on a condition instead of sleeping."""

import time


def wait_for(check, what="the condition", seconds=60, interval=0.3):
    """Return the first true result of check(); fail the test if there is none in time."""
    deadline = time.monotonic() + seconds
    while True:
        if result := check():
            return result
        if time.monotonic() >= deadline:
            raise AssertionError(f"Waited {seconds} s in vain for {what}.")
        time.sleep(interval)
