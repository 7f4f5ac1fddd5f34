package dev.edgesdk.core;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.Objects;

/** What must hold of a manifest before an engine or the decoder may rely on it. */
final class ManifestRules {
    private static final int MAX_INPUT_SIDE = 4096;
    // A plain name can never point outside the bundle.
    private static final String FILE_NAME = "[A-Za-z0-9_][A-Za-z0-9_.-]*";

    private final Path file;
    private final Manifest manifest;

    ManifestRules(Path file, Manifest manifest) {
        this.file = file;
        this.manifest = manifest;
    }

    void check() throws EdgeException {
        require(manifest.input != null && manifest.network != null && manifest.files != null && manifest.names != null,
                "it lacks one of `input`, `network`, `files` and `names`");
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
        require(network.input != null && network.outputs != null && !network.outputs.isEmpty()
                && network.outputs.stream().allMatch(out -> out != null && out.name != null && out.shape != null),
                "the network's input or outputs are not named");
        require(network.files != null && network.files.size() == (manifest.engine.equals("ncnn") ? 2 : 1),
                "the network's files are not those of a " + manifest.engine + " model");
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
        require(classCount == manifest.names.size(),
                "there are " + manifest.names.size() + " names for " + classCount + " classes");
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
        require(shape.length == 4 && shape[1] >= level.predictionsPerCell() && shape[2] == rows && shape[3] == columns,
                "the network has no output " + name + " of " + rows + "x" + columns + " cells");
        return shape[1] / level.predictionsPerCell();
    }

    private void requireOneOf(String what, String value, String... known) throws EdgeException {
        if (!Arrays.asList(known).contains(value)) {
            throw new EdgeException(file, "this app does not know the " + what + " " + value, ModelBundle.UPGRADE);
        }
    }

    private void require(boolean holds, String contradiction) throws EdgeException {
        if (!holds) {
            throw new EdgeException(file, contradiction, ModelBundle.RESTORE);
        }
    }
}
