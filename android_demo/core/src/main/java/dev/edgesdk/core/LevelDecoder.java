package dev.edgesdk.core;

import java.util.BitSet;
import java.util.List;
import java.util.Map;

/** The predictions of one scale of a head. Only the few that pass the threshold are decoded. */
final class LevelDecoder {
    private final String coding;
    private final Manifest.Level level;
    private final int anchors;
    private final Tensor box;
    private final Tensor classes;
    private final Tensor objectness;

    LevelDecoder(Map<String, Tensor> outputs, String coding, Manifest.Level level) {
        this.coding = coding;
        this.level = level;
        this.anchors = level.predictionsPerCell();
        this.box = outputs.get(level.box);
        this.classes = outputs.get(level.classes);
        this.objectness = level.objectness == null ? null : outputs.get(level.objectness);
    }

    /** Adds every prediction that scores above `conf`: under its best class, or under each that passes. */
    void collect(float conf, boolean bestOnly, List<Detection> found) {
        BitSet slots = passingSlots(objectness == null ? classes : objectness, conf);
        int classCount = classes.channels / anchors;
        for (int slot = slots.nextSetBit(0); slot >= 0; slot = slots.nextSetBit(slot + 1)) {
            int anchor = classes.channelsLast ? slot % anchors : slot / classes.cells;
            int cell = classes.channelsLast ? slot / anchors : slot % classes.cells;
            int first = anchor * classCount;
            int start = bestOnly ? strongest(classes, first, classCount, cell) : first;
            int end = bestOnly ? start + 1 : first + classCount;
            float presence = objectness == null ? 1 : sigmoid(objectness.at(anchor, cell));
            for (int channel = start; channel < end; channel++) {
                float confidence = sigmoid(classes.at(channel, cell)) * presence;
                if (confidence > conf) {
                    found.add(new Detection(corners(anchor, cell), confidence, channel - first));
                }
            }
        }
    }

    /** The predictions that can score above `conf`, numbered as they lie in memory. No sigmoid runs over a map. */
    private BitSet passingSlots(Tensor logits, float conf) {
        float threshold = (float) Math.log(Math.max(conf, 1e-30) / Math.max(1.0 - conf, 1e-30));
        int width = logits.channels / anchors;
        int cells = logits.cells;
        float[] values = logits.values;
        BitSet slots = new BitSet(anchors * cells);
        for (int index = 0; index < values.length; index++) {
            if (values[index] > threshold) {
                slots.set(logits.channelsLast ? index / width : index / cells / width * cells + index % cells);
            }
        }
        return slots;
    }

    private float[] corners(int anchor, int cell) {
        int[] cellXy = {cell % box.shape[3], cell / box.shape[3]};
        float[] xyxy = new float[4];
        for (int axis = 0; axis < 2; axis++) {
            if (coding.equals("distances")) {
                xyxy[axis] = (cellXy[axis] + 0.5f - distance(axis, cell)) * level.stride;
                xyxy[axis + 2] = (cellXy[axis] + 0.5f + distance(axis + 2, cell)) * level.stride;
                continue;
            }
            float offset = box.at(anchor * 4 + axis, cell);
            float size = box.at(anchor * 4 + axis + 2, cell);
            if (coding.equals("anchors")) {  // YOLOv5: a bounded offset, and a bounded multiple of the anchor
                offset = 2 * sigmoid(offset) - 0.5f;
                size = (float) Math.pow(2 * sigmoid(size), 2) * level.anchors[anchor][axis];
            } else {  // YOLOX: the logarithm of the size
                size = (float) Math.exp(Math.min(size, 12)) * level.stride;
            }
            float centre = (offset + cellXy[axis]) * level.stride;
            xyxy[axis] = centre - size / 2;
            xyxy[axis + 2] = centre + size / 2;
        }
        return xyxy;
    }

    /** YOLOv8 and later: from the cell's centre to one side, direct or as a distribution over bins. */
    private float distance(int side, int cell) {
        int bins = box.channels / 4;
        if (bins == 1) {
            return box.at(side, cell);
        }
        float largest = box.at(strongest(box, side * bins, bins, cell), cell);
        double total = 0;
        double moment = 0;
        for (int bin = 0; bin < bins; bin++) {
            double weight = Math.exp(box.at(side * bins + bin, cell) - largest);
            total += weight;
            moment += weight * bin;
        }
        return (float) (moment / total);
    }

    private static int strongest(Tensor tensor, int first, int count, int cell) {
        int best = first;
        for (int channel = first + 1; channel < first + count; channel++) {
            if (tensor.at(channel, cell) > tensor.at(best, cell)) {
                best = channel;
            }
        }
        return best;
    }

    private static float sigmoid(float logit) {
        return 1 / (1 + (float) Math.exp(Math.min(-logit, 80)));
    }
}
