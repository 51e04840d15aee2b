"""The workload as one sequence in time, and as three stored streams."""
import heapq
import time
from collections.abc import Iterator
from itertools import islice

from runner.broker import Broker
from runner.model import SUBJECTS, Workload, require_count, say

WITHIN = 30  # seconds, as in the workload's rule
EVENTS_AT_ONCE = 3000


def in_time_order(workload: Workload) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Each event's time, subject and body. The times are equally long, so they sort as text."""
    def events(source: str) -> Iterator[tuple[bytes, bytes, bytes]]:
        subject = SUBJECTS[source].encode()
        with workload.file(source).open("rb") as lines:
            for line in lines:
                start = line.index(b'"ts":') + 5
                yield line[start:line.index(b",", start)], subject, line.rstrip()
    yield from heapq.merge(*map(events, SUBJECTS))


def store(broker: Broker, workload: Workload) -> float:
    """Returns the time, by time.monotonic, from which every key's deadline has passed."""
    say(f"Storing {workload.events:,} events")
    for source, subject in SUBJECTS.items():
        broker.create_stream(source.upper(), subject)
    events = in_time_order(workload)
    unanswered = 0
    while chunk := list(islice(events, EVENTS_AT_ONCE)):
        # Only each stream's last message asks for an answer, and one chunk runs ahead of those.
        lasts = set({subject: index for index, (_, subject, _) in enumerate(chunk)}.values())
        broker.send(b"".join(
            b"PUB %b %b%d\r\n%b\r\n" % (subject, b"reply " * (index in lasts), len(body), body)
            for index, (_, subject, body) in enumerate(chunk)))
        for _ in range(unanswered):
            broker.reply()
        unanswered = len(lasts)
    for _ in range(unanswered):
        broker.reply()
    stored = sum(broker.state(source.upper())["messages"] for source in SUBJECTS)
    require_count("stored events", stored, workload.events)
    return time.monotonic() + WITHIN + 0.5
