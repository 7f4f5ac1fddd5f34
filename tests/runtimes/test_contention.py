"""Making way for other programs: the choice on a simulated machine, and its effect on real engines."""

import gc
import os
import weakref

import pytest

import edge_sdk
from edge_sdk.demo.scenes import make_scene
from edge_sdk.inference import loading
from edge_sdk.runtimes import contention, resilient
from edge_sdk.runtimes.contention import CALM_S, WINDOW_S, CoreWatch, Usage, read_usage
from tests.runtimes.support import same

FRAME_S = 0.03


class Machine:
    """Shares its cores fairly among all threads, and rounds idle time down to ticks as Linux does."""

    def __init__(self, cores, wary=False):
        self.cores, self.now, self.own, self.idle = cores, 0.0, 0.0, 100.0
        self.watch = CoreWatch(wary, self.usage, lambda: self.now)

    def usage(self):
        return Usage(self.own, {cpu: (self.idle + cpu * 0.0037) // 0.01 * 0.01 for cpu in range(self.cores)})

    def wait(self, seconds, others, threads=0):
        self.now += seconds
        self.own += seconds * threads * min(1, self.cores / max(1, threads + others))
        self.idle += seconds * max(0, 1 - (threads + others) / self.cores)

    def run(self, seconds, others, most=None):
        """The thread count of each frame."""
        counts = []
        for _ in range(round(seconds / FRAME_S)):
            counts.append(self.watch.threads_that_fit(most or self.cores))
            self.wait(FRAME_S, others, counts[-1])
        return counts


@pytest.mark.parametrize("cores", [1, 2, 4, 6, 16, 64])
def test_a_quiet_machine_gives_every_frame_all_cores(cores):
    assert set(Machine(cores).run(10, others=0.1)) == {cores}


@pytest.mark.parametrize(
    ("cores", "others", "threads"),
    [(2, 1, 1), (2, 4, 1), (4, 0.6, 3), (4, 1.5, 2), (4, 4, 1), (8, 8, 1), (16, 3, 12), (16, 16, 1)],
)
def test_threads_follow_a_load_that_comes_and_goes(cores, others, threads):
    machine = Machine(cores)
    machine.run(2, others=0)
    assert machine.run(2 * WINDOW_S + 0.1, others)[-1] < cores
    machine.run(1, others)
    assert set(machine.run(10, others)) == {threads}
    assert machine.run(CALM_S + 3 * WINDOW_S, others=0)[-1] == cores


def test_the_first_frame_knows_of_a_load_that_was_there_at_import():
    machine = Machine(4)
    machine.wait(0.05, others=4, threads=1)
    assert machine.run(FRAME_S, others=4) == [1]


def test_a_forked_worker_looks_before_it_takes_all_cores():
    counts = Machine(4, wary=True).run(2 * WINDOW_S, others=0)
    assert (counts[0], counts[-1]) == (1, 4)


def test_a_load_elsewhere_leaves_a_quota_whole():
    assert set(Machine(16).run(3, others=8, most=4)) == {4}


@pytest.mark.parametrize("text", [None, "cpu 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\n", "cpu0 1 1 1 1 1 1 1 1\n"])
def test_a_system_that_does_not_tell_gets_all_threads(text, tmp_path, monkeypatch):
    monkeypatch.setattr(contention, "allowed_cpus", lambda: {1})
    if text:
        (tmp_path / "stat").write_text(text)
    assert CoreWatch(True, lambda: read_usage(tmp_path / "stat")).threads_that_fit(4) == 4


def test_only_our_own_cpus_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(contention, "allowed_cpus", lambda: {1})
    (tmp_path / "stat").write_text("cpu  9 9 9 9 9 9 9 9\ncpu0 9 9 9 9 9 9 9 9\ncpu1 7 7 7 200 30 7 7 4 0 0\nctxt 5\n")
    assert read_usage(tmp_path / "stat").idle == {1: pytest.approx(234 / os.sysconf("SC_CLK_TCK"))}


class EightCores:
    """Notes each engine that is opened, while `fit` of the threads fit."""

    def __init__(self, monkeypatch):
        self.fit, self.opened, self._open = 8, [], loading.open_engine
        monkeypatch.setattr(loading, "usable_cores", lambda: 8)
        monkeypatch.setattr(resilient, "threads_that_fit", lambda most: self.fit)
        monkeypatch.setattr(loading, "open_engine", self.open)

    def open(self, *arguments, **keywords):
        engine = self._open(*arguments, **keywords)
        self.opened.append((engine.threads, weakref.ref(engine)))
        return engine

    def in_memory(self):
        gc.collect()
        return [threads for threads, engine in self.opened if engine()]


@pytest.fixture
def machine(monkeypatch):
    return EightCores(monkeypatch)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_results_stay_the_same_as_threads_come_and_go(target, precision, demo_bundle, machine, monkeypatch):
    machine.fit, image = 2, make_scene(1, (64, 256)).image
    detector = edge_sdk.load(demo_bundle(target, precision))
    expected = detector(image, conf=0.001)
    for machine.fit in (1, 4, 2, 1):
        assert same(detector(image, conf=0.001), expected)
    assert machine.in_memory() == [2, 1, 4] and detector.engine.threads == 8 and len(expected)
    monkeypatch.setattr(resilient, "KEPT_S", 0)
    detector(image)
    assert machine.in_memory() == [1]


@pytest.mark.parametrize(("threads", "expected"), [(None, {1}), (8, {8, 2})])
def test_lanes_make_way_too_but_a_given_count_is_obeyed(threads, expected, demo_bundle, machine):
    machine.fit = 1
    detector = edge_sdk.load(demo_bundle("onnx"), threads)
    assert len(list(detector.stream([make_scene(1, (64, 256)).image] * 6))) == 6
    assert len(machine.opened) > 1 and set(machine.in_memory()) == expected
