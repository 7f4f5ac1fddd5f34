package dev.edgesdk.demo;

import com.google.ai.edge.litert.Accelerator;
import com.google.ai.edge.litert.CompiledModel;
import com.google.ai.edge.litert.CompiledModel.GpuOptions;
import com.google.ai.edge.litert.Environment;
import com.google.ai.edge.litert.LiteRtException;
import com.google.ai.edge.litert.TensorBuffer;
import dev.edgesdk.core.EdgeException;
import dev.edgesdk.core.Engine;
import dev.edgesdk.core.Frame;
import dev.edgesdk.core.Manifest;
import dev.edgesdk.core.ModelBundle;
import dev.edgesdk.core.Tensor;
import java.util.HashMap;
import java.util.Map;

/** LiteRT on the GPU, which only its CompiledModel interface reaches. */
final class LiteRtGpuEngine implements Engine {
    private static final String SIGNATURE = "serving_default";

    private final ModelBundle bundle;
    private final Manifest.Network network;
    private final Map<String, TensorBuffer> inputs = new HashMap<>();
    private final Map<String, TensorBuffer> outputs = new HashMap<>();
    private Environment environment;
    private CompiledModel model;
    private int height;
    private int width;

    LiteRtGpuEngine(ModelBundle bundle, int threads) throws EdgeException {
        this.bundle = bundle;
        network = bundle.manifest.network;
        height = bundle.manifest.input.height;
        width = bundle.manifest.input.width;
        try {
            environment = Environment.create();
            if (environment.getAvailableAccelerators().contains(Accelerator.GPU)) {
                model = CompiledModel.create(bundle.networkFile(0).toString(), options(threads), environment);
            }
        } catch (LiteRtException error) {
            close();
            throw LiteRtEngine.failure(bundle, "load it on the GPU", error);
        }
        if (model == null) {  // LiteRT would have given the whole network to the CPU
            close();
            throw new EdgeException("device 'gpu'", "LiteRT cannot use this phone's GPU", "Choose cpu.");
        }
    }

    private CompiledModel.Options options(int threads) {
        CompiledModel.Options options = new CompiledModel.Options(Accelerator.GPU, Accelerator.CPU);
        options.setCpuOptions(new CompiledModel.CpuOptions(threads, null, null));
        GpuOptions.Precision precision =
                bundle.manifest.needsFp32() ? GpuOptions.Precision.FP32 : GpuOptions.Precision.FP16;
        // Java cannot name Kotlin's arguments. Left to choose a backend, it would change to OpenGL without a word.
        options.setGpuOptions(new GpuOptions(null, null, null, precision, null, null, null, null, null, null, null,
                null, GpuOptions.Backend.OPENCL, null, null));
        return options;
    }

    @Override
    public String provider() {
        return "TFLite GPU (OpenCL)";
    }

    @Override
    public Map<String, Tensor> run(Frame input) throws EdgeException {
        try {
            prepare(input);
            inputs.get(network.input).writeInt8(input.pixels);
            model.run(inputs, outputs, SIGNATURE);
            Map<String, Tensor> results = new HashMap<>();
            for (Manifest.Output output : network.outputs) {
                int[] shape = bundle.manifest.storedShape(output, input);
                results.put(output.name, new Tensor(outputs.get(output.name).readFloat(), shape, network));
            }
            return results;
        } catch (LiteRtException error) {
            closeBuffers();
            throw LiteRtEngine.failure(bundle, "run it on the GPU", error);
        }
    }

    @Override
    public void close() {
        closeBuffers();
        if (model != null) {
            model.close();
        }
        if (environment != null) {
            environment.close();
        }
    }

    private void prepare(Frame input) throws LiteRtException {
        if (input.height != height || input.width != width) {
            closeBuffers();
            model.resizeInputTensor(network.input, new int[] {1, input.height, input.width, input.channels}, SIGNATURE);
            height = input.height;
            width = input.width;
        }
        if (inputs.isEmpty()) {
            inputs.put(network.input, model.createInputBuffer(network.input, SIGNATURE));
            for (Manifest.Output output : network.outputs) {
                outputs.put(output.name, model.createOutputBuffer(output.name, SIGNATURE));
            }
        }
    }

    private void closeBuffers() {
        inputs.values().forEach(TensorBuffer::close);
        outputs.values().forEach(TensorBuffer::close);
        inputs.clear();
        outputs.clear();
    }
}
