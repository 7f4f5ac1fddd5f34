package dev.edgesdk.core;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtProvider;
import ai.onnxruntime.OrtSession;
import java.nio.file.Path;
import java.util.List;

/** Opens a bundle on Snapdragon's NPU: whole, or where that fails, as parts that leave the float layers to the CPU. */
final class NpuSessions {
    interface Opener {
        /** `device` is "qnn", which takes every node or fails, or "cpu". */
        OrtSession open(Path file, String device) throws OrtException, EdgeException;
    }

    private NpuSessions() {}

    /** Adds to `sessions` those to run in turn, and returns what runs them. */
    static String open(ModelBundle bundle, Opener opener, List<OrtSession> sessions)
            throws OrtException, EdgeException {
        Manifest manifest = bundle.manifest;
        if (manifest.needsFp32()) {
            throw new EdgeException("device 'qnn'", manifest.whatNeedsFp32() + " needs FP32, which the NPU lacks",
                    "Choose cpu.");
        }
        try {
            sessions.add(opener.open(bundle.networkFile(0), "qnn"));
            return OrtProvider.QNN.getName();
        } catch (OrtException error) {
            if (!manifest.files.containsKey(part(0, "cpu"))) {
                throw refusal("the whole network, and many NPUs have no FP16", error,
                        "Choose cpu, or make an int8 bundle with this release's edge-convert --target qnn --calib.");
            }
        }
        for (int number = 0; manifest.files.containsKey(part(number, "cpu")); number += 2) {
            sessions.add(opener.open(bundle.folder.resolve(part(number, "cpu")), "cpu"));
            if (manifest.files.containsKey(part(number + 1, "npu"))) {
                try {
                    sessions.add(opener.open(bundle.folder.resolve(part(number + 1, "npu")), "qnn"));
                } catch (OrtException error) {
                    throw refusal("even the int8 layers", error, "Choose cpu.");
                }
            }
        }
        return OrtProvider.QNN.getName() + " + " + manifest.floatLayers() + " float layers on "
                + OrtProvider.CPU.getName();
    }

    private static String part(int number, String processor) {
        return "part-" + number + "-" + processor + ".onnx";
    }

    private static EdgeException refusal(String what, OrtException error, String nextStep) {
        return new EdgeException("device 'qnn'",
                "this phone's NPU cannot load " + what + " (" + EdgeException.firstLine(error) + ")", nextStep);
    }
}
