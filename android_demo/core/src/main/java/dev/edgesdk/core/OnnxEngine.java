package dev.edgesdk.core;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtProvider;
import ai.onnxruntime.OrtSession;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/** ONNX Runtime, whose Java interface is the same on a phone and on a desktop. */
public final class OnnxEngine implements Engine {
    public static final String[] DEVICES = {"cpu", "xnnpack", "qnn"};

    private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    private final ModelBundle bundle;
    private final String provider;
    private final OrtSession session;
    private ByteBuffer pixels = ByteBuffer.allocateDirect(0);

    public OnnxEngine(ModelBundle bundle, String device, int threads) throws EdgeException {
        this.bundle = bundle;
        if (!device.equals("cpu") && !bundle.manifest.input.fixed) {
            // XNNPACK would leave every convolution of unknown size to the CPU provider.
            throw new EdgeException("device '" + device + "'", "it takes only networks of one fixed input size",
                    "Choose cpu, or convert the model again with --imgsz HxW.");
        }
        try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
            environment.setTelemetry(false);
            provider = configure(options, device, threads).getName();
            session = environment.createSession(bundle.networkFile(0).toString(), options);
        } catch (OrtException error) {
            throw failure("load it on " + device, error);
        }
    }

    private static OrtProvider configure(OrtSession.SessionOptions options, String device, int threads)
            throws OrtException, EdgeException {
        options.setIntraOpNumThreads(threads);
        if (device.equals("xnnpack")) {
            requireProvider(OrtProvider.XNNPACK, "Choose cpu.");
            // XNNPACK has its own threads, which ONNX Runtime's would crowd out while they spin.
            options.addConfigEntry("session.intra_op.allow_spinning", "0");
            options.addXnnpack(Collections.singletonMap("intra_op_num_threads", Integer.toString(threads)));
            return OrtProvider.XNNPACK;
        }
        if (device.equals("qnn")) {
            requireProvider(OrtProvider.QNN, "Build the app with `make apk QNN=1`.");
            // Otherwise a graph that the NPU refuses would run on the CPU without a word.
            options.addConfigEntry("session.disable_cpu_ep_fallback", "1");
            Map<String, String> settings = new HashMap<>();
            settings.put("backend_path", "libQnnHtp.so");
            settings.put("htp_performance_mode", "sustained_high_performance");
            // By default the first and last conversions are left to the CPU, which the entry above forbids.
            settings.put("offload_graph_io_quantization", "0");
            options.addQnn(settings);
            return OrtProvider.QNN;
        }
        return OrtProvider.CPU;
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
        try (OnnxTensor tensor = OnnxTensor.createTensor(environment, pixels, shape, OnnxJavaType.UINT8);
                OrtSession.Result result = session.run(Collections.singletonMap(network.input, tensor))) {
            Map<String, Tensor> outputs = new HashMap<>();
            for (Map.Entry<String, OnnxValue> named : result) {
                OnnxTensor output = (OnnxTensor) named.getValue();
                FloatBuffer copy = output.getFloatBuffer();  // null unless the tensor holds floats
                if (copy != null) {
                    int[] sizes = Arrays.stream(output.getInfo().getShape()).mapToInt(Math::toIntExact).toArray();
                    outputs.put(named.getKey(), new Tensor(copy.array(), sizes, network));
                }
            }
            return outputs;
        } catch (OrtException error) {
            throw failure("run it", error);
        }
    }

    @Override
    public void close() throws EdgeException {
        try {
            session.close();
        } catch (OrtException error) {
            throw failure("release it", error);
        }
    }

    private EdgeException failure(String action, OrtException error) {
        return new EdgeException(bundle.networkFile(0).getFileName(),
                "ONNX Runtime " + environment.getVersion() + " cannot " + action
                        + " (" + EdgeException.firstLine(error) + ")",
                "Choose another device, or convert the model again (with --target qnn for the NPU).");
    }
}
