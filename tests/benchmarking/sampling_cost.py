"""How much does reading the sensors slow a benchmark?  python -m tests.benchmarking.sampling_cost BUNDLE [SECONDS]

One worker runs on every core while the sampler is switched on and off, so that the machine's drift falls on both sides.
On a Jetson it reads the real sensors. Elsewhere it reads an AGX Orin's files, which answer faster than its I2C bus.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from edge_sdk.benchmarking import local
from edge_sdk.benchmarking.comparison import ratio
from edge_sdk.benchmarking.energy import within
from edge_sdk.benchmarking.plan import Plan, alternate
from edge_sdk.benchmarking.recording import Recording, Sensors, Series
from edge_sdk.benchmarking.sampler import sampling
from edge_sdk.benchmarking.timeline import total_ms
from edge_sdk.jetson import Board
from tests.jetson import boards
from tests.jetson.test_power import agx_orin

TURN_S = 0.5


def main(bundle, seconds=60):
    recording, spans = Recording(bundle=bundle, device=""), {True: [], False: []}
    with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor() as pool:
        board = Board.detect()
        if not board.is_jetson:
            agx_orin(Path(root))
            boards.zones(Path(root), **{f"zone{number}": 45000 for number in range(11)})
            board = Board.detect(root)
        worker = pool.submit(local._record, recording, Plan(duration_s=float(seconds)), lambda _: None)
        while not recording.frames.start_s and not worker.done():
            time.sleep(TURN_S)
        for on in alternate((True, False), int(float(seconds) / TURN_S)):
            start = time.perf_counter()
            with sampling(board, Sensors()) if on else nullcontext():
                time.sleep(TURN_S)
            if worker.done():
                break
            spans[on].append((start, time.perf_counter()))
        worker.result()
    latency = Series(recording.frames.start_s, total_ms(recording.frames).tolist())
    pairs = [[within(latency, span)[1] for span in pair] for pair in zip(spans[True], spans[False], strict=False)]
    for name, statistic in (("p50", np.median), ("mean", np.mean)):
        cost = ratio([statistic(on) for on, _ in pairs], [statistic(off) for _, off in pairs])
        print(f"{name}, on over off: {cost.value:.4f} (95%: {cost.low:.4f} to {cost.high:.4f}), {len(pairs)} pairs")


if __name__ == "__main__":
    main(*sys.argv[1:])
