package dev.edgesdk.core;

/** A float32 output. It is addressed as the source model's (NCHW), however the engine laid it out. */
public final class Tensor {
    final float[] values;
    final int[] shape;
    final boolean channelsLast;
    final int channels;
    final int cells;

    /** Takes the shape as the engine gives it, with its batch axis. */
    public Tensor(float[] values, int[] shape, Manifest.Network network) {
        this.values = values;
        this.channelsLast = shape.length == 4 && network.layout.equals("nhwc");
        this.shape = channelsLast ? new int[] {shape[0], shape[3], shape[1], shape[2]} : shape;
        this.channels = shape.length == 4 ? this.shape[1] : 1;
        this.cells = values.length / channels;
    }

    /** Cells are counted row by row. */
    float at(int channel, int cell) {
        return values[channelsLast ? cell * channels + channel : channel * cells + cell];
    }

    /** About `count` evenly spaced values, in the source model's order. */
    float[] sample(int count) {
        int step = values.length / count | 1;  // an odd step does not fall in step with the rows
        float[] sample = new float[(values.length + step - 1) / step];
        for (int index = 0; index < sample.length; index++) {
            sample[index] = at(index * step / cells, index * step % cells);
        }
        return sample;
    }
}
