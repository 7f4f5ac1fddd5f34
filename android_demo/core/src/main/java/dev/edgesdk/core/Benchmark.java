package dev.edgesdk.core;

import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;

/** The timing loop. It only records: statistics and energy are worked out on the host. */
public final class Benchmark {
    private static final double LONGEST_NAP_S = 0.1;

    private final Engines engines;
    private final Machine machine;
    private final CompletableFuture<EdgeException> stopped = new CompletableFuture<>();

    public Benchmark(Engines engines, Machine machine) {
        this.engines = engines;
        this.machine = machine;
    }

    /** Ends the run after the current frame. Any thread may call it, and the first reason counts. */
    public void stop(EdgeException reason) {
        stopped.complete(reason);
    }

    /** Ends the run because the app is no longer on the screen. */
    public void interrupt() {
        stop(new EdgeException("the app", "the screen was locked, or another app came to the front",
                "Unlock the phone, leave it alone and run again."));
    }

    /** Idles, loads, warms up, times frames and idles again. A failure is recorded, and then thrown. */
    public void run(Job.Source source, Recorder recorder) throws EdgeException {
        try {
            Job job = source.get();
            ModelBundle bundle = ModelBundle.open(job.folder);
            idle(job, recorder);
            long peakBytes = measure(bundle, job, recorder);
            idle(job, recorder);
            recorder.add(new Event.Finished(peakBytes));
        } catch (IOException | RuntimeException | LinkageError | OutOfMemoryError error) {
            throw recorder.fail(error);
        }
    }

    private long measure(ModelBundle bundle, Job job, Recorder recorder) throws IOException {
        Event.Loaded loaded = new Event.Loaded();
        loaded.clusters = machine.clusters;
        loaded.threads = job.threads == null ? machine.fastCores() : job.threads;
        double loadStartS = Event.now();
        try (Detector detector = new Detector(bundle, engines, job.device, loaded.threads)) {
            double loadEndS = Event.now();
            detect(detector, job, 0);
            loaded.firstFrameMs = (Event.now() - loadEndS) * 1000;
            loaded.loadMs = (loadEndS - loadStartS) * 1000;
            loaded.provider = detector.engine.provider();
            recorder.add(loaded);
            if (job.check != null) {
                recorder.add(new Event.Check(detector.detect(job.frames.get(0), job.check), job.checkValues));
            }
            double warmS = Event.now() + job.warmupS;
            for (int index = 0; index < job.warmupFrames || Event.now() < warmS; index++) {
                detect(detector, job, index);
            }
            timeFrames(detector, job, recorder);
            return Machine.peakMemoryBytes("self") + detector.engine.peakOutsideBytes();
        }
    }

    private void timeFrames(Detector detector, Job job, Recorder recorder) throws IOException {
        double firstS = Event.now();
        double endS = firstS + job.durationS;
        int index = 0;
        do {
            double startS = Event.now();
            recorder.add(new Event.Timing(startS, detect(detector, job, index++)));
            if (job.fps != null) {
                waitUntil(firstS + index / job.fps);
            }
        } while (Event.now() < endS);
    }

    private Detector.Result detect(Detector detector, Job job, int index) throws IOException {
        throwIfStopped();
        return detector.detect(job.frames.get(index % job.frames.size()), Thresholds.DEFAULT);
    }

    private void idle(Job job, Recorder recorder) throws IOException {
        double startS = Event.now();
        waitUntil(startS + job.idleS);
        if (job.idleS > 0) {
            recorder.add(new Event.Idle(startS));
        }
    }

    private void waitUntil(double timeS) throws EdgeException {
        for (throwIfStopped(); Event.now() < timeS; throwIfStopped()) {
            LockSupport.parkNanos((long) (Math.min(timeS - Event.now(), LONGEST_NAP_S) * 1e9));
        }
    }

    private void throwIfStopped() throws EdgeException {
        if (stopped.isDone()) {
            throw stopped.join();
        }
    }
}
