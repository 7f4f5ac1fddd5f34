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

/** LiteRT on XNNPACK. */
final class LiteRtEngine implements Engine {
    private final ModelBundle bundle;
    private final Interpreter interpreter;
    private int[] shape = {};
    private ByteBuffer pixels;

    LiteRtEngine(ModelBundle bundle, int threads) throws EdgeException {
        this.bundle = bundle;
        Interpreter.Options options = new Interpreter.Options().setNumThreads(threads).setUseXNNPACK(true);
        try {
            interpreter = new Interpreter(bundle.networkFile(0).toFile(), options);
        } catch (IllegalArgumentException | IllegalStateException error) {
            throw failure(bundle, "load it", error);
        }
    }

    @Override
    public String provider() {
        return "TFLite XNNPACK";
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
            throw failure(bundle, "run it", error);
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
    }

    private void resize(int[] wanted, int bytes) {
        if (!Arrays.equals(wanted, shape)) {
            interpreter.resizeInput(0, wanted);
            interpreter.allocateTensors();
            pixels = ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
            shape = wanted;
        }
    }

    static EdgeException failure(ModelBundle bundle, String action, Exception error) {
        return new EdgeException(bundle.networkFile(0).getFileName(),
                "LiteRT cannot " + action + " (" + EdgeException.firstLine(error) + ")",
                "Choose another device, or convert the model again with a fixed --imgsz HxW.");
    }
}
