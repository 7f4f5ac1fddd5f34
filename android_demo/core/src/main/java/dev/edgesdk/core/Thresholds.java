package dev.edgesdk.core;

/** Which predictions become detections. */
public final class Thresholds {
    public static final Thresholds DEFAULT = new Thresholds(0.25f, 0.7f, 300);

    final float conf;
    final float iou;
    final int maxDet;

    Thresholds(float conf, float iou, int maxDet) {
        this.conf = conf;
        this.iou = iou;
        this.maxDet = maxDet;
    }
}
