package dev.edgesdk.core;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** From a head's logits to the final detections, in input pixels. */
final class Decoder {
    private static final int MAX_CANDIDATES = 30_000;

    private Decoder() {}

    static List<Detection> decode(Map<String, Tensor> outputs, Manifest.Head head, Thresholds thresholds) {
        List<Detection> candidates = new ArrayList<>();
        for (Manifest.Level level : head.levels) {
            new LevelDecoder(outputs, head.coding, level).collect(thresholds.conf, head.nms, candidates);
        }
        candidates.sort((first, second) -> Float.compare(second.confidence, first.confidence));

        List<Detection> kept = new ArrayList<>();
        for (Detection candidate : candidates.subList(0, Math.min(candidates.size(), MAX_CANDIDATES))) {
            if (kept.size() == thresholds.maxDet) {
                break;
            }
            if (!head.nms || !suppressed(candidate, kept, thresholds.iou)) {
                kept.add(candidate);
            }
        }
        return kept;
    }

    private static boolean suppressed(Detection candidate, List<Detection> stronger, float iou) {
        for (Detection rival : stronger) {
            if (rival.classId == candidate.classId && rival.iou(candidate) > iou) {
                return true;
            }
        }
        return false;
    }
}
