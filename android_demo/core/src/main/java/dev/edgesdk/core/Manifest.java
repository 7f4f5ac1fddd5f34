package dev.edgesdk.core;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** The part of a bundle's manifest.json that the app needs. docs/bundle-format.md explains each field. */
public final class Manifest {
    static final int FORMAT_VERSION = 2;

    int format;
    String task;
    public String source;
    public String target;
    public String engine;
    public String precision;
    public Input input;
    /** Null for a task without boxes. */
    public Head head;
    public List<String> names;
    public Network network;
    Map<String, String> files;
    private List<Layer> layers;

    /** Whether FP16 is forbidden, or would overflow in some layer. A GPU has one switch for the whole network. */
    public boolean needsFp32() {
        return whatNeedsFp32() != null;
    }

    /** Null if nothing does. */
    String whatNeedsFp32() {
        if ("fp32".equals(precision)) {
            return "an fp32 bundle";
        }
        return layers().filter(layer -> "fp32".equals(layer.precision)).findFirst()
                .map(layer -> "the " + layer.op + " of module '" + layer.module + "'").orElse(null);
    }

    long floatLayers() {
        return layers().filter(layer -> !"int8".equals(layer.precision)).count();
    }

    private Stream<Layer> layers() {
        return layers == null ? Stream.empty() : layers.stream().filter(Objects::nonNull);
    }

    /** An output's shape for this input, in the engine's layout. */
    public int[] storedShape(Output output, Frame pixels) {
        int[] shape = output.shape;
        if (shape.length != 4) {
            return shape;
        }
        int rows = shape[2] * pixels.height / input.height;
        int columns = shape[3] * pixels.width / input.width;
        return network.layout.equals("nhwc")
                ? new int[] {shape[0], rows, columns, shape[1]} : new int[] {shape[0], shape[1], rows, columns};
    }

    private static final class Layer {
        String module;
        String op;
        String precision;
    }

    public static final class Input {
        public int height;
        public int width;
        boolean fixed;
        int stride;
        int channels = 3;
        String placement = "center";
        int padValue = 114;
    }

    public static final class Head {
        String coding;
        List<Level> levels;
        boolean nms = true;
    }

    static final class Level {
        int stride;
        String box;
        String classes;
        String objectness;
        float[][] anchors = {};

        int predictionsPerCell() {
            return Math.max(anchors.length, 1);
        }
    }

    public static final class Output {
        public String name;
        int[] shape;
    }

    public static final class Network {
        public List<String> files;
        public String input;
        public List<Output> outputs;
        String layout;
    }
}
