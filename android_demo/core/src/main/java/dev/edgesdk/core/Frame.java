package dev.edgesdk.core;

/** An image as interleaved bytes, row by row: BGR, or gray for a network with one channel. */
public final class Frame {
    public final int height;
    public final int width;
    public final int channels;
    public final byte[] pixels;

    public Frame(int height, int width, int channels, byte[] pixels) {
        if (height < 1 || width < 1 || pixels.length != (long) height * width * channels) {
            throw new IllegalArgumentException(pixels.length + " bytes are not a " + height + "x" + width + " frame");
        }
        this.height = height;
        this.width = width;
        this.channels = channels;
        this.pixels = pixels;
    }

    /** From packed 0xAARRGGBB values, as an Android bitmap gives them. */
    public static Frame fromArgb(int height, int width, int[] colors) {
        byte[] pixels = new byte[colors.length * 3];
        for (int index = 0, at = 0; index < colors.length; index++) {
            pixels[at++] = (byte) colors[index];
            pixels[at++] = (byte) (colors[index] >> 8);
            pixels[at++] = (byte) (colors[index] >> 16);
        }
        return new Frame(height, width, 3, pixels);
    }

    /** A smooth gradient, for when there is no picture. */
    public static Frame generated(int height, int width) {
        int[] colors = new int[height * width];
        for (int index = 0; index < colors.length; index++) {
            colors[index] = (index / width * 255 / height) << 16 | (index % width * 255 / width) << 8 | 128;
        }
        return fromArgb(height, width, colors);
    }
}
