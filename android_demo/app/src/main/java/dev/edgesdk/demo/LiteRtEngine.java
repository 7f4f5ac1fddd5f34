package dev.edgesdk.demo;

import dev.edgesdk.core.EdgeException;
import dev.edgesdk.core.Engine;
import dev.edgesdk.core.Frame;
import dev.edgesdk.core.ModelBundle;
import dev.edgesdk.core.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.gpu.GpuDelegate;
import org.tensorflow.lite.gpu.GpuDelegateFactory;

/** TFLite, on XNNPACK or on its GPU delegate. */
final class LiteRtEngine implements Engine {
    static final String[] DEVICES = {"cpu", "gpu"};

    private final ModelBundle bundle;
    private final Interpreter interpreter;
    private GpuDelegate gpu;
    private int[] shape = {};
    private ByteBuffer pixels;

    LiteRtEngine(ModelBundle bundle, String device, int threads) throws EdgeException {
        this.bundle = bundle;
        Interpreter.Options options = new Interpreter.Options();
        options.setNumThreads(threads);
        options.setUseXNNPACK(true);
        try {
            if (device.equals("gpu")) {
                // Left to choose, the delegate would change to OpenGL without a word.
                gpu = new GpuDelegate(new GpuDelegateFactory.Options()
                        .setForceBackend(GpuDelegateFactory.Options.GpuBackend.OPENCL)
                        .setPrecisionLossAllowed(!"fp32".equals(bundle.manifest.precision))
                        .setInferencePreference(GpuDelegateFactory.Options.INFERENCE_PREFERENCE_SUSTAINED_SPEED));
                options.addDelegate(gpu);
            }
            interpreter = new Interpreter(bundle.networkFile(0).toFile(), options);
        } catch (IllegalArgumentException | IllegalStateException error) {
            closeGpu();
            throw failure("load it on " + device, error);
        }
    }

    @Override
    public String provider() {
        return gpu == null ? "TFLite XNNPACK" : "TFLite GPU (OpenCL)";
    }

    @Override
    public Map<String, Tensor> run(Frame input) throws EdgeException {
        try {
            resize(new int[] {1, input.height, input.width, input.channels}, input.pixels.length);
            pixels.rewind();
            pixels.duplicate().put(input.pixels);
            // With no outputs named here, they stay in the interpreter's tensors, which know their final shapes.
            interpreter.runForMultipleInputsOutputs(new Object[] {pixels}, new HashMap<>());
        } catch (IllegalArgumentException | IllegalStateException error) {
            throw failure("run it", error);
        }
        Map<String, Tensor> outputs = new HashMap<>();
        for (int index = 0; index < interpreter.getOutputTensorCount(); index++) {
            org.tensorflow.lite.Tensor output = interpreter.getOutputTensor(index);
            if (output.dataType() == DataType.FLOAT32) {
                float[] values = new float[output.numElements()];
                output.asReadOnlyBuffer().order(ByteOrder.nativeOrder()).asFloatBuffer().get(values);
                outputs.put(output.name(), new Tensor(values, output.shape(), bundle.manifest.network));
            }
        }
        return outputs;
    }

    @Override
    public void close() {
        interpreter.close();
        closeGpu();
    }

    private void resize(int[] wanted, int bytes) {
        if (!Arrays.equals(wanted, shape)) {
            interpreter.resizeInput(0, wanted);
            interpreter.allocateTensors();
            pixels = ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
            shape = wanted;
        }
    }

    private void closeGpu() {
        if (gpu != null) {
            gpu.close();
        }
    }

    private EdgeException failure(String action, RuntimeException error) {
        return new EdgeException(bundle.networkFile(0).getFileName(),
                "TFLite cannot " + action + " (" + EdgeException.firstLine(error) + ")",
                "Choose another device, or convert the model again with a fixed --imgsz HxW.");
    }
}
