package dev.edgesdk.core;

import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/** What must hold of a manifest before an engine or the decoder may rely on it, as in bundle/rules.py. */
final class ManifestRules {
    private static final int MAX_INPUT_SIDE = 4096;
    // A plain name can never point outside the bundle.
    private static final String FILE_NAME = "[A-Za-z0-9_][A-Za-z0-9_.-]*";
    // An engine, a layout that it can have, and the suffixes of its files.
    private static final List<String> NETWORK_FORMS = Arrays.asList(
            "ncnn nchw [param, bin]", "litert nhwc [tflite]", "onnxruntime nchw [onnx]", "onnxruntime nhwc [onnx]");

    private final Manifest manifest;
    private final Set<String> used = new HashSet<>();

    ManifestRules(Manifest manifest) {
        this.manifest = manifest;
    }

    void check() throws EdgeException {
        requireOneOf("task", manifest.task, "detect", "raw");
        require(manifest.task.equals("raw") == (manifest.head == null), "`head` does not fit its task");
        require(manifest.input != null && manifest.network != null && manifest.files != null && manifest.names != null
                && !manifest.names.contains(null), "it lacks one of `input`, `network`, `files` and `names`");
        checkInput(manifest.input);
        checkNetwork(manifest.network);
        if (manifest.head != null) {
            requireOneOf("box coding", manifest.head.coding, "distances", "anchors", "yolox");
            require(manifest.head.levels != null && !manifest.head.levels.isEmpty()
                    && !manifest.head.levels.contains(null), "the head lacks its levels");
            for (Manifest.Level level : manifest.head.levels) {
                checkLevel(level);
            }
        }
    }

    private void checkInput(Manifest.Input input) throws EdgeException {
        for (int side : new int[] {input.height, input.width, input.stride}) {
            require(side >= 1 && side <= MAX_INPUT_SIDE, "the input's size and stride must be 1 to " + MAX_INPUT_SIDE);
        }
        require(input.channels == 1 || input.channels == 3, "the input must have 1 or 3 channels");
        require(input.padValue >= 0 && input.padValue <= 255, "the padding value must be 0 to 255");
        requireOneOf("placement", input.placement, "center", "corner");
    }

    private void checkNetwork(Manifest.Network network) throws EdgeException {
        requireOneOf("engine", manifest.engine, "ncnn", "litert", "onnxruntime");
        requireOneOf("layout", network.layout, "nchw", "nhwc");
        require("pixels".equals(network.input), "the network's input must be named pixels");
        require(network.outputs != null && !network.outputs.isEmpty()
                && network.outputs.stream().allMatch(out -> out != null && out.name != null && out.shape != null),
                "the network's outputs are not named");
        String suffixes = String.valueOf(network.files).replaceAll("[\\w.-]*\\.", "");
        require(NETWORK_FORMS.contains(manifest.engine + " " + network.layout + " " + suffixes),
                "the network's files or layout are not those of " + manifest.engine);
        for (String name : network.files) {
            require(manifest.files.containsKey(name), name + " has no hash under `files`");
        }
        for (String name : manifest.files.keySet()) {
            require(name.matches(FILE_NAME), name + " is not a plain file name");
        }
    }

    private void checkLevel(Manifest.Level level) throws EdgeException {
        Manifest.Input input = manifest.input;
        String coding = manifest.head.coding;
        require(level.stride >= 1 && input.stride % level.stride == 0
                && input.height % input.stride == 0 && input.width % input.stride == 0,
                "the input size and stride do not fit the head's stride of " + level.stride);
        require(level.anchors != null && coding.equals("anchors") == level.anchors.length > 0
                && Arrays.stream(level.anchors).allMatch(anchor -> anchor != null && anchor.length == 2),
                "the anchors do not fit boxes coded as " + coding);
        int classCount = channels(level.classes, level);
        if (classCount != manifest.names.size()) {
            throw new EdgeException(manifest.format == 1 ? ModelBundle.MANIFEST_NAME : ModelBundle.NAMES_NAME,
                    "there are " + manifest.names.size() + " names for " + classCount + " classes",
                    "Give one for each.");
        }
        int boxValues = channels(level.box, level);
        require(boxValues == 4 || coding.equals("distances") && boxValues % 4 == 0, level.box + " holds no boxes");
        require(level.objectness == null || channels(level.objectness, level) == 1,
                level.objectness + " holds no objectness");
    }

    /** How many channels one prediction has in an output. */
    private int channels(String name, Manifest.Level level) throws EdgeException {
        int rows = manifest.input.height / level.stride;
        int columns = manifest.input.width / level.stride;
        int[] shape = manifest.network.outputs.stream().filter(output -> Objects.equals(output.name, name))
                .map(output -> output.shape).findFirst().orElse(new int[0]);
        require(shape.length == 4 && shape[0] == 1 && shape[1] > 0 && shape[1] % level.predictionsPerCell() == 0
                && shape[2] == rows && shape[3] == columns,
                "the network has no output " + name + " of " + rows + "x" + columns + " cells");
        require(used.add(name), "the head uses an output twice");
        return shape[1] / level.predictionsPerCell();
    }

    private void requireOneOf(String what, String value, String... known) throws EdgeException {
        if (!Arrays.asList(known).contains(value)) {
            throw new EdgeException(ModelBundle.MANIFEST_NAME, "this app does not know the " + what + " " + value,
                    ModelBundle.UPGRADE);
        }
    }

    private void require(boolean holds, String contradiction) throws EdgeException {
        if (!holds) {
            throw new EdgeException(ModelBundle.MANIFEST_NAME, contradiction, ModelBundle.RESTORE);
        }
    }
}
