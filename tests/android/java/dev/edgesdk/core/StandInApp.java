package dev.edgesdk.core;

import ai.onnxruntime.OrtException;
import java.io.IOException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** Does what HeadlessActivity does, with the real core and engines but a simulated battery: JOB RECORD SYS. */
public final class StandInApp {
    private static final double IDLE_W = 1;
    private static final double BUSY_W = 4;
    private static final int MILLIVOLTS = 4000;
    private static final Random NOISE = new Random(0);
    private static volatile boolean busy;

    public static void main(String[] arguments) throws IOException {
        Machine machine = new Machine(Paths.get(arguments[2]));
        Benchmark benchmark = new Benchmark(engines(), machine);
        Path job = Paths.get(arguments[0]);
        try (Recorder recorder = new Recorder(Paths.get(arguments[1]), machine, StandInApp::sample, event -> {
            if (event instanceof Event.Timing && "lock".equals(System.getenv("MIDWAY"))) {
                benchmark.interrupt();
            }
        })) {
            benchmark.run(() -> Job.read(job), recorder);
        }
    }

    static Engines engines() {
        return new Engines()
                .add("onnxruntime", StandInApp::openOnnx, OnnxEngine.DEVICES)
                .add("ncnn", (bundle, device, threads) -> new NcnnEngine(runner(), bundle, threads), "cpu");
    }

    private static List<String> runner() {
        return Arrays.asList(System.getenv("NCNN_RUNNER").split("\n"));
    }

    /** The battery is under load while this engine is open. The CPU plays an NPU for files that match `NPU`. */
    private static Engine openOnnx(ModelBundle bundle, String device, int threads) throws IOException {
        String npu = System.getenv("NPU");
        Engine real = npu == null ? new OnnxEngine(bundle, device, threads)
                : new OnnxEngine(bundle, device, (file, processor) -> {
                    if (processor.equals("qnn") && !file.getFileName().toString().matches(npu)) {
                        throw new OrtException("The SocModel doesn't support FP16");
                    }
                    return OnnxEngine.open(file, "cpu", threads, true);
                });
        busy = true;
        return new Engine() {
            @Override
            public String provider() {
                return real.provider();
            }

            @Override
            public Map<String, Tensor> run(Frame input) throws IOException {
                Map<String, Tensor> outputs = real.run(input);
                if (System.getenv("OVERFLOWS") != null) {
                    outputs.values().forEach(tensor -> Arrays.fill(tensor.values, Float.NaN));
                }
                return outputs;
            }

            @Override
            public void close() throws IOException {
                busy = false;
                real.close();
            }
        };
    }

    private static Event.Sample sample() {
        double amps = (busy ? BUSY_W : IDLE_W) * 1000 / MILLIVOLTS * (1 + 0.01 * NOISE.nextGaussian());
        Event.Sample sample = new Event.Sample();
        sample.current = (int) Math.round(amps * Double.parseDouble(System.getenv("COUNTS_PER_AMP")));
        sample.voltage = MILLIVOLTS;
        sample.plugged = "true".equals(System.getenv("PLUGGED"));
        sample.batteryC = 30.0;
        sample.thermalStatus = busy ? 1 : 0;
        return sample;
    }
}
