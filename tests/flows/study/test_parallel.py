import math
import time

import pytest

from flows.study.parallel import map_in_processes


def test_every_job_is_done_once_and_an_error_reaches_the_caller():
    assert sorted(map_in_processes(math.sqrt, [0, 1, 4, 9, 16], "math", 2)) == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match=r"math domain|nonnegative"):
        list(map_in_processes(math.sqrt, [1, -1, 4], "math", 2))


def test_closing_the_iterator_does_not_wait_for_running_jobs():
    results = map_in_processes(time.sleep, [0, 60, 60, 60], "time", 2)
    started = time.monotonic()
    next(results)
    results.close()
    assert time.monotonic() - started < 30
