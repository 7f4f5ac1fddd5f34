package dev.edgesdk.core;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** One line of a benchmark's record. edge_sdk/benchmarking/android/protocol.py reads them. */
public abstract class Event {
    private final String event;
    /** Seconds on a monotonic clock. */
    public double timeS = now();

    private Event(String event) {
        this.event = event;
    }

    static double now() {
        return System.nanoTime() / 1e9;
    }

    /** The battery's figures exactly as the phone gives them, whatever their unit and sign. Null: not given. */
    public static final class Sample extends Event {
        public Integer current;
        public Integer voltage;
        public Integer charge;
        public boolean plugged;
        public Double batteryC;
        public int thermalStatus;
        Map<String, Double> clocksMhz;

        public Sample() {
            super("sample");
        }
    }

    /** A timed frame, which started at `timeS`. */
    public static final class Timing extends Event {
        public final double preprocessMs;
        public final double inferenceMs;
        public final double postprocessMs;

        Timing(double startS, Detector.Result result) {
            super("frame");
            timeS = startS;
            preprocessMs = result.preprocessMs;
            inferenceMs = result.inferenceMs;
            postprocessMs = result.postprocessMs;
        }
    }

    public static final class Loaded extends Event {
        public String provider;
        public int threads;
        public double loadMs;
        public double firstFrameMs;
        List<Machine.Cluster> clusters;

        Loaded() {
            super("loaded");
        }
    }

    static final class Idle extends Event {
        final double startS;

        Idle(double startS) {
            super("idle");
            this.startS = startS;
        }
    }

    static final class Check extends Event {
        final List<Detection> detections;
        final Map<String, float[]> outputs = new LinkedHashMap<>();

        Check(Detector.Result result, int values) {
            super("check");
            detections = result.detections;
            result.outputs.forEach((name, tensor) -> outputs.put(name, tensor.sample(values)));
        }
    }

    static final class Finished extends Event {
        final double peakMemoryMb;

        Finished(long peakBytes) {
            super("finished");
            peakMemoryMb = peakBytes / 1e6;
        }
    }

    static final class Failed extends Event {
        final String place;
        final String cause;
        final String nextStep;

        Failed(EdgeException error) {
            super("failed");
            place = error.place;
            cause = error.reason;
            nextStep = error.nextStep;
        }
    }
}
