package dev.edgesdk.core;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtProvider;
import ai.onnxruntime.OrtSession;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** ONNX Runtime, whose Java interface is the same on a phone and on a desktop. */
public final class OnnxEngine implements Engine {
    public static final String[] DEVICES = {"cpu", "xnnpack", "qnn"};

    private static final OrtEnvironment ENVIRONMENT = OrtEnvironment.getEnvironment();

    private final ModelBundle bundle;
    private final String provider;
    /** Each reads, by name, the pixels or what earlier ones wrote. */
    private final List<OrtSession> sessions = new ArrayList<>();
    private ByteBuffer pixels = ByteBuffer.allocateDirect(0);

    public OnnxEngine(ModelBundle bundle, String device, int threads) throws EdgeException {
        this(bundle, device, (file, processor) -> open(file, processor, threads, !device.equals("cpu")));
    }

    OnnxEngine(ModelBundle bundle, String device, NpuSessions.Opener opener) throws EdgeException {
        this.bundle = bundle;
        if (!device.equals("cpu") && !bundle.manifest.input.fixed) {
            // XNNPACK would leave every convolution of unknown size to the CPU provider.
            throw new EdgeException("device '" + device + "'", "it takes only networks of one fixed input size",
                    "Choose cpu, or convert the model again with --imgsz HxW.");
        }
        try {
            if (device.equals("qnn")) {
                provider = NpuSessions.open(bundle, opener, sessions);
            } else {
                sessions.add(opener.open(bundle.networkFile(0), device));
                provider = (device.equals("cpu") ? OrtProvider.CPU : OrtProvider.XNNPACK).getName();
            }
        } catch (EdgeException refusal) {
            close();
            throw refusal;
        } catch (OrtException error) {
            close();
            throw failure("load it on " + device, error);
        }
    }

    static OrtSession open(Path file, String device, int threads, boolean sharesCores)
            throws OrtException, EdgeException {
        ENVIRONMENT.setTelemetry(false);
        try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
            options.setIntraOpNumThreads(threads);
            if (sharesCores) {
                // XNNPACK and each part have threads of their own, which these would crowd out while they spin.
                options.addConfigEntry("session.intra_op.allow_spinning", "0");
            }
            addProvider(options, device, threads);
            return ENVIRONMENT.createSession(file.toString(), options);
        }
    }

    private static void addProvider(OrtSession.SessionOptions options, String device, int threads)
            throws OrtException, EdgeException {
        if (device.equals("xnnpack")) {
            requireProvider(OrtProvider.XNNPACK, "Choose cpu.");
            options.addXnnpack(Collections.singletonMap("intra_op_num_threads", Integer.toString(threads)));
        } else if (device.equals("qnn")) {
            requireProvider(OrtProvider.QNN, "Build the app with `make apk QNN=1`.");
            // Otherwise a graph that the NPU refuses would run on the CPU without a word.
            options.addConfigEntry("session.disable_cpu_ep_fallback", "1");
            Map<String, String> settings = new HashMap<>();
            settings.put("backend_path", "libQnnHtp.so");
            settings.put("htp_performance_mode", "sustained_high_performance");
            // By default the first and last conversions are left to the CPU, which the entry above forbids.
            settings.put("offload_graph_io_quantization", "0");
            options.addQnn(settings);
        }
    }

    private static void requireProvider(OrtProvider provider, String nextStep) throws EdgeException {
        if (!OrtEnvironment.getAvailableProviders().contains(provider)) {
            throw new EdgeException(provider.getName(), "this build of ONNX Runtime lacks it", nextStep);
        }
    }

    @Override
    public String provider() {
        return provider;
    }

    @Override
    public Map<String, Tensor> run(Frame input) throws EdgeException {
        if (pixels.capacity() != input.pixels.length) {
            pixels = ByteBuffer.allocateDirect(input.pixels.length);
        }
        pixels.duplicate().put(input.pixels);
        long[] shape = {1, input.height, input.width, input.channels};
        Manifest.Network network = bundle.manifest.network;
        Map<String, OnnxTensor> tensors = new HashMap<>();
        List<OrtSession.Result> results = new ArrayList<>();
        try (OnnxTensor tensor = OnnxTensor.createTensor(ENVIRONMENT, pixels, shape, OnnxJavaType.UINT8)) {
            tensors.put(network.input, tensor);
            for (OrtSession session : sessions) {
                Map<String, OnnxTensor> inputs = new HashMap<>(tensors);
                inputs.keySet().retainAll(session.getInputNames());
                OrtSession.Result result = session.run(inputs);
                results.add(result);
                result.forEach(named -> tensors.put(named.getKey(), (OnnxTensor) named.getValue()));
            }
            Map<String, Tensor> outputs = new HashMap<>();
            for (Manifest.Output wanted : network.outputs) {
                OnnxTensor output = tensors.get(wanted.name);
                FloatBuffer copy = output == null ? null : output.getFloatBuffer();  // null too unless it holds floats
                if (copy != null) {
                    int[] sizes = Arrays.stream(output.getInfo().getShape()).mapToInt(Math::toIntExact).toArray();
                    outputs.put(wanted.name, new Tensor(copy.array(), sizes, network));
                }
            }
            return outputs;
        } catch (OrtException error) {
            throw failure("run it", error);
        } finally {
            results.forEach(OrtSession.Result::close);
        }
    }

    @Override
    public void close() throws EdgeException {
        try {
            for (OrtSession session : sessions) {
                session.close();
            }
        } catch (OrtException error) {
            throw failure("release it", error);
        }
    }

    private EdgeException failure(String action, OrtException error) {
        return new EdgeException(bundle.networkFile(0).getFileName(),
                "ONNX Runtime " + ENVIRONMENT.getVersion() + " cannot " + action
                        + " (" + EdgeException.firstLine(error) + ")",
                "Choose another device, or convert the model again.");
    }
}
