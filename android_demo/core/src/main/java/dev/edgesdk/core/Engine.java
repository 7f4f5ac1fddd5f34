package dev.edgesdk.core;

import java.io.Closeable;
import java.io.IOException;
import java.util.Map;

/** Maps a network's input to its outputs, by name. Use it from one thread: a GPU's context belongs to one. */
public interface Engine extends Closeable {
    /** What really runs the network, for reports. */
    String provider();

    Map<String, Tensor> run(Frame input) throws IOException;

    /** The most memory that the engine has held outside this process, in bytes. */
    default long peakOutsideBytes() {
        return 0;
    }
}
