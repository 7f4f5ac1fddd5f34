import json
import random

import pytest

from edge_sdk import EdgeError
from edge_sdk.benchmarking.android.protocol import Failed, Record


def test_a_record_is_read_whole_wherever_the_reads_cut_it():
    causes = [f"größe {number}" for number in range(30)]
    events = [{"event": "failed", "time_s": 1, "place": "", "cause": cause, "next_step": ""} for cause in causes]
    data = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events).encode()
    for seed in range(20):
        record = Record()
        for end in [*sorted(random.Random(seed).sample(range(len(data)), 40)), len(data)]:
            record.feed(data[record.bytes_read : end].decode(errors="replace"))
        assert [event.cause for event in record.all(Failed)] == causes


def test_a_record_of_another_release_is_refused():
    with pytest.raises(EdgeError, match="make apk"):
        Record().feed('{"event": "later"}\n')
