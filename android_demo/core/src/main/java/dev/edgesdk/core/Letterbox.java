package dev.edgesdk.core;

import java.util.Arrays;

/** A BGR frame, scaled and padded for a network, and the way back from the network's boxes to the frame. */
final class Letterbox {
    final Frame canvas;
    private final Frame frame;
    private final int top;
    private final int left;
    private final float scale;

    Letterbox(Frame frame, Manifest.Input spec) {
        double exactScale = Math.min((double) spec.height / frame.height, (double) spec.width / frame.width);
        boolean centered = spec.placement.equals("center");
        int rows = scaledSide(frame.height * exactScale, centered);
        int columns = scaledSide(frame.width * exactScale, centered);
        int height = spec.fixed ? spec.height : rows + Math.floorMod(-rows, spec.stride);
        int width = spec.fixed ? spec.width : columns + Math.floorMod(-columns, spec.stride);
        this.frame = frame;
        this.scale = (float) exactScale;
        this.top = centered ? (height - rows) / 2 : 0;
        this.left = centered ? (width - columns) / 2 : 0;

        byte[] scaled = Resize.bilinear(frame, rows, columns).pixels;
        if (spec.channels == 1) {
            scaled = gray(scaled);
        }
        byte[] pixels = new byte[height * width * spec.channels];
        Arrays.fill(pixels, (byte) spec.padValue);
        int rowBytes = columns * spec.channels;
        for (int row = 0; row < rows; row++) {
            System.arraycopy(scaled, row * rowBytes, pixels, ((top + row) * width + left) * spec.channels, rowBytes);
        }
        this.canvas = new Frame(height, width, spec.channels, pixels);
    }

    Detection toFrame(Detection found) {
        float[] xyxy = new float[4];
        for (int side = 0; side < 4; side++) {
            boolean horizontal = side % 2 == 0;
            float position = (found.xyxy[side] - (horizontal ? left : top)) / scale;
            xyxy[side] = Math.min(Math.max(position, 0), horizontal ? frame.width : frame.height);
        }
        return new Detection(xyxy, found.confidence, found.classId);
    }

    /** Each family's own rounding: YOLOX, which pads from the corner, truncates. */
    private static int scaledSide(double exact, boolean centered) {
        return Math.max(1, (int) (centered ? Math.rint(exact) : exact + 1e-6));
    }

    /** BT.601 luma, with 15-bit weights. */
    private static byte[] gray(byte[] bgr) {
        byte[] gray = new byte[bgr.length / 3];
        for (int index = 0, at = 0; index < gray.length; index++, at += 3) {
            int luma = (bgr[at] & 0xFF) * 3735 + (bgr[at + 1] & 0xFF) * 19235 + (bgr[at + 2] & 0xFF) * 9798;
            gray[index] = (byte) ((luma + (1 << 14)) >> 15);
        }
        return gray;
    }
}
