package dev.edgesdk.core;

/** Bilinear scaling with the 11-bit weights and the rounding that OpenCV uses, so that the host's pixels result. */
final class Resize {
    private static final int ONE = 1 << 11;

    private Resize() {}

    /** For each position of the result: the two source positions, and the weight of the second. */
    private static final class Taps {
        final int[] first;
        final int[] second;
        final int[] weight;

        Taps(int from, int to) {
            first = new int[to];
            second = new int[to];
            weight = new int[to];
            double step = 1 / ((double) to / from);
            for (int index = 0; index < to; index++) {
                float position = (float) ((index + 0.5) * step - 0.5);
                int before = (int) Math.floor(position);
                first[index] = Math.max(before, 0);
                second[index] = Math.min(before + 1, from - 1);
                weight[index] = (int) Math.rint((position - before) * ONE);
            }
        }
    }

    static Frame bilinear(Frame frame, int rows, int columns) {
        if (rows == frame.height && columns == frame.width) {
            return frame;
        }
        Taps down = new Taps(frame.height, rows);
        Taps across = new Taps(frame.width, columns);
        byte[] source = frame.pixels;
        byte[] scaled = new byte[rows * columns * 3];
        for (int row = 0, at = 0; row < rows; row++) {
            int upper = down.first[row] * frame.width * 3;
            int lower = down.second[row] * frame.width * 3;
            int lowerWeight = down.weight[row];
            for (int column = 0; column < columns; column++) {
                int left = across.first[column] * 3;
                int right = across.second[column] * 3;
                int rightWeight = across.weight[column];
                for (int channel = 0; channel < 3; channel++, left++, right++) {
                    int top = blend(source[upper + left], source[upper + right], rightWeight);
                    int bottom = blend(source[lower + left], source[lower + right], rightWeight);
                    scaled[at++] = (byte) (((top * (ONE - lowerWeight) >> 16) + (bottom * lowerWeight >> 16) + 2) >> 2);
                }
            }
        }
        return new Frame(rows, columns, 3, scaled);
    }

    private static int blend(byte first, byte second, int weight) {
        return ((first & 0xFF) * (ONE - weight) + (second & 0xFF) * weight) >> 4;
    }
}
