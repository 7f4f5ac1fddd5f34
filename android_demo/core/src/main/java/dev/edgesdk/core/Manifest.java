package dev.edgesdk.core;

import java.util.List;
import java.util.Map;

/** The part of a bundle's manifest.json that the app needs. docs/bundle-format.md explains each field. */
public final class Manifest {
    static final int FORMAT_VERSION = 1;

    public String source;
    public String target;
    public String engine;
    public String precision;
    public Input input;
    /** Null for a network that is not a detector. */
    public Head head;
    public List<String> names;
    public Network network;
    Map<String, String> files;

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
        String input;
        public List<Output> outputs;
        String layout;
    }
}
