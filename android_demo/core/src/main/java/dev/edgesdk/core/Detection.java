package dev.edgesdk.core;

/** One box: left, top, right and bottom in pixels, with its best class. */
public final class Detection {
    public final float[] xyxy;
    public final float confidence;
    public final int classId;

    Detection(float[] xyxy, float confidence, int classId) {
        this.xyxy = xyxy;
        this.confidence = confidence;
        this.classId = classId;
    }

    double iou(Detection other) {
        double width = (double) Math.min(xyxy[2], other.xyxy[2]) - Math.max(xyxy[0], other.xyxy[0]);
        double height = (double) Math.min(xyxy[3], other.xyxy[3]) - Math.max(xyxy[1], other.xyxy[1]);
        double shared = Math.max(width, 0) * Math.max(height, 0);
        return shared / Math.max(area() + other.area() - shared, 1e-9);
    }

    private double area() {
        return ((double) xyxy[2] - xyxy[0]) * ((double) xyxy[3] - xyxy[1]);
    }
}
