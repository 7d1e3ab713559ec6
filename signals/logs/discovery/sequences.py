"""File sequences: which logs may be consecutive files of one logger, judging by their paths."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from signals.logs.discovery.source import LogFile
from signals.logs.names import strip_compression

_UUID = re.compile(r"[\da-f]{8}(?:-?[\da-f]{4}){4}[\da-f]{8}")
_NUMBER = re.compile(r"([0-9]+)")
_PUNCTUATION = str.maketrans("", "", "._- ()")
# A date with any time, an epoch time or a part number. Leading literals make the search fast.
_TIMESTAMP = re.compile(r"(2(?<!\d2)0\d\d(?:[-_:T/ ]?\d\d)+|1(?<!\d1)\d{9,}|part-\d+)")


def find_adjacent_logs(logs: Sequence[LogFile]) -> list[list[int]]:
    """Return for each log the indices of those next to it in a sequence.

    A sequence is the logs of one vehicle whose paths differ only in their numbers, in numeric
    order. Paths that differ only in a timestamp form one too, as 2027-01-05/van17.csv and
    2027-01-06/van17.csv do. The order may be reversed in time, and only the readings can show that
    two logs are continuous.
    """
    by_number, by_timestamp = defaultdict(list), defaultdict(list)
    templates, timestamps = [], []
    for index, log in enumerate(logs):
        directory, _, name = log.path.as_posix().rpartition("/")
        name = _UUID.sub("", strip_compression(name))
        directory_text, directory_numbers = _split_directory_numbers(directory)
        text, numbers = _split_numbers(name)
        entry = directory_numbers, numbers, log.modified_ns, index
        by_number[log.vehicle, directory_text, text].append(entry)
        segments = _TIMESTAMP.split(f"{directory}/{name}")
        templates.append((log.vehicle, *segments[::2]))
        timestamps.append(tuple(segments[1::2]))
        if timestamps[-1]:
            by_timestamp[templates[-1]].append(entry)

    adjacent: list[list[int]] = [[] for _ in logs]
    for entries in [*by_timestamp.values(), *by_number.values()]:
        for earlier, later in pairwise(entry[-1] for entry in sorted(entries)):
            # In a fleet that rotates on the hour, 1200_van9 is not continued by 1300_van1.
            is_other_logger = (
                templates[earlier] != templates[later]
                and timestamps[earlier] != timestamps[later]
                and any(len(by_timestamp.get(templates[i], ())) > 1 for i in (earlier, later))
            )
            if not is_other_logger and later not in adjacent[earlier]:
                adjacent[earlier].append(later)
                adjacent[later].append(earlier)
    return adjacent


def _split_numbers(text: str) -> tuple[str, tuple[int, ...]]:
    """Return `text` without numbers and punctuation, which log.1 and log share, and the numbers."""
    segments = _NUMBER.split(text)
    return "".join(segments[::2]).translate(_PUNCTUATION), tuple(map(int, segments[1::2]))


_split_directory_numbers = lru_cache(maxsize=1)(_split_numbers)
