package dev.edgesdk.core;

import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** A bundle, ready to run: frame in, detections and timings out. */
public final class Detector implements Closeable {
    public final Manifest manifest;
    public final Engine engine;

    public static final class Result {
        /** In frame pixels, by falling confidence. Empty for a network that is not a detector. */
        public final List<Detection> detections = new ArrayList<>();
        public double preprocessMs;
        public double inferenceMs;
        public double postprocessMs;
        Map<String, Tensor> outputs;
    }

    public Detector(ModelBundle bundle, Engines engines, String device, int threads) throws IOException {
        manifest = bundle.manifest;
        engine = engines.open(bundle, device, threads);
    }

    public Result detect(Frame frame, Thresholds thresholds) throws IOException {
        Result result = new Result();
        long start = System.nanoTime();
        Letterbox letterbox = new Letterbox(frame, manifest.input);
        long prepared = System.nanoTime();
        result.outputs = engine.run(letterbox.canvas);
        long inferred = System.nanoTime();
        checkOutputs(result.outputs);
        if (manifest.head != null) {
            for (Detection found : Decoder.decode(result.outputs, manifest.head, thresholds)) {
                result.detections.add(letterbox.toFrame(found));
            }
        }
        result.preprocessMs = (prepared - start) / 1e6;
        result.inferenceMs = (inferred - prepared) / 1e6;
        result.postprocessMs = (System.nanoTime() - inferred) / 1e6;
        return result;
    }

    @Override
    public void close() throws IOException {
        engine.close();
    }

    private void checkOutputs(Map<String, Tensor> outputs) throws EdgeException {
        for (Manifest.Output expected : manifest.network.outputs) {
            Tensor output = outputs.get(expected.name);
            if (output == null) {
                throw new EdgeException(expected.name, "the network has no such float output", ModelBundle.RESTORE);
            }
            if (expected.shape.length == 4 && output.channels != expected.shape[1]) {
                throw new EdgeException(expected.name, "the network gives " + Arrays.toString(output.shape)
                        + " where the manifest has " + expected.shape[1] + " channels", ModelBundle.RESTORE);
            }
        }
    }
}
