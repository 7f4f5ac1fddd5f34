"""Programs that fork, for test_fork.py: `python -m tests.runtimes.forks PROGRAM ARGUMENT...`

Each imports for itself, since what is loaded before the fork is what it tests.
"""

import gc
import os
import signal
import sys
import threading
from functools import partial

PATIENCE_S = 60


def in_child(work):
    """The child ends as a gunicorn worker does, through Python's shutdown and every destructor."""
    if not (child := os.fork()):
        signal.alarm(PATIENCE_S)
        work()
        sys.exit(7)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status == 7, f"{work} ended with {status}"


def checker(detector):
    """A check that a detector finds what this one finds now: alone, in a stream's lanes and with the whole network."""
    from edge_sdk.demo.scenes import make_scene
    from tests.runtimes.support import same

    image = make_scene(1, (720, 1280)).image  # large enough for OpenCV to use its own pool
    expected = detector(image, conf=0.1), detector(image, conf=0.001)
    assert len(expected[1])

    def check(other):
        assert same(other(image, conf=0.001), expected[1])
        assert [same(found, expected[0]) for found in other.stream([image] * 7, conf=0.1)] == [True] * 7

    return check


def family(bundle):
    import edge_sdk

    detectors = [edge_sdk.load(bundle, threads=2)]
    check = checker(detectors[0])
    check(detectors[0])

    def child():
        check(detectors[0])
        in_child(lambda: check(detectors[0]))
        check(edge_sdk.load(bundle))
        drop()

    def drop():
        detectors.clear()
        gc.collect()

    in_child(child)
    in_child(drop)
    check(detectors[0])


def while_others_work(bundle):
    import edge_sdk

    shared = edge_sdk.load(bundle, threads=2)
    check, done, own = checker(shared), threading.Event(), threading.local()

    def keep_running():
        while not done.is_set():
            check(shared)

    def keep_loading():
        while not done.is_set():
            own.detector = edge_sdk.load(bundle, threads=2)

    threads = [threading.Thread(target=work, daemon=True) for work in (keep_running, keep_loading)]
    for thread in threads:
        thread.start()
    for _ in range(int(os.environ.get("EDGE_SOAK_FORKS", 3))):
        in_child(partial(check, shared))
    assert all(thread.is_alive() for thread in threads)
    done.set()
    for thread in threads:
        thread.join()


def imported_after_the_fork(bundle):
    """ncnn takes PyTorch's OpenMP if that is loaded first. And PyTorch's other pool would hang the child's exit."""
    os.environ["OMP_NUM_THREADS"] = "1"  # as Ultralytics leaves it, so that OpenCV's thread takes that pool's stack
    import torch

    torch.set_num_threads(2)
    torch.ones(1000, 1000).exp().sum()

    def child():
        import edge_sdk

        checker(edge_sdk.load(bundle, threads=1))(edge_sdk.load(bundle, threads=2))

    in_child(child)


def gpu(bundle, option, value):
    import pytest

    import edge_sdk
    from edge_sdk.demo.scenes import make_scene

    load = partial(edge_sdk.load, bundle, **{option: value})
    image = make_scene(1).image
    in_child(lambda: load()(image))  # as long as the parent has not touched it, the GPU is the child's to use
    detector = load()
    count = len(detector(image))

    def child():
        for refused in (partial(detector, image), load):
            with pytest.raises(edge_sdk.EdgeError, match=r"forked.*spawn"):
                refused()
        assert len(edge_sdk.load(bundle)(image)) == count

    in_child(child)
    assert len(detector(image)) == count > 0


if __name__ == "__main__":
    signal.alarm(3 * PATIENCE_S)
    globals()[sys.argv[1]](*sys.argv[2:])
