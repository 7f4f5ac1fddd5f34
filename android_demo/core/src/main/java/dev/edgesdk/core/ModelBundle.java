package dev.edgesdk.core;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonParseException;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** Opening a bundle: nothing reaches an engine until the manifest and every file check out. */
public final class ModelBundle {
    static final String MANIFEST_NAME = "manifest.json";
    static final String NAMES_NAME = "names.json";
    static final String RESTORE = "Copy the bundle again, or make a new one with edge-convert.";
    static final String UPGRADE = "Build the app again from the Edge SDK release that made the bundle.";
    private static final String HASH_NAME = "manifest.sha256";
    private static final String UNDO = "Class names are edited in names.json, and nothing else may be. " + RESTORE;
    private static final String REWRITE_NAMES = "Write them as in [\"cat\", \"dog\"], and save the file as UTF-8.";
    private static final int MAX_TEXT_BYTES = 16 << 20;

    public final Path folder;
    public final Manifest manifest;

    private static final class Versioned {
        int format;
    }

    private ModelBundle(Path folder, Manifest manifest) {
        this.folder = folder;
        this.manifest = manifest;
    }

    public static ModelBundle open(Path folder) throws IOException {
        if (!Files.isRegularFile(folder.resolve(MANIFEST_NAME))) {
            throw new EdgeException(folder.getFileName(), "this is not a bundle: it has no " + MANIFEST_NAME,
                    "Give the folder that edge-convert wrote.");
        }
        Manifest manifest = readManifest(folder);
        new ManifestRules(manifest).check();
        for (Map.Entry<String, String> listed : manifest.files.entrySet()) {
            if (!digest(existing(folder, listed.getKey())).equals(listed.getValue())) {
                throw new EdgeException(listed.getKey(), "the file is truncated or was changed after conversion",
                        RESTORE);
            }
        }
        return new ModelBundle(folder, manifest);
    }

    public Path networkFile(int index) {
        return folder.resolve(manifest.network.files.get(index));
    }

    private static Manifest readManifest(Path folder) throws IOException {
        String nextStep = Files.exists(folder.resolve(HASH_NAME)) ? UNDO : RESTORE;
        int format = parse(folder, MANIFEST_NAME, Versioned.class, nextStep).format;
        if (format < 1) {
            throw new EdgeException(MANIFEST_NAME, "it cannot be read (it names no format)", nextStep);
        }
        if (format > Manifest.FORMAT_VERSION) {
            throw new EdgeException(MANIFEST_NAME, "the bundle has format " + format + ", and this app reads up to "
                    + Manifest.FORMAT_VERSION, UPGRADE);
        }
        Manifest manifest = parse(folder, MANIFEST_NAME, Manifest.class, nextStep);
        if (format == 1) {  // it knew only boxes and raw tensors, and holds its own names
            manifest.task = manifest.head == null ? "raw" : "detect";
            return manifest;
        }
        if (!new String(smallFile(folder, HASH_NAME), UTF_8).startsWith(digest(folder.resolve(MANIFEST_NAME)))) {
            throw new EdgeException(MANIFEST_NAME, "it was changed after conversion, and no longer matches "
                    + HASH_NAME, UNDO);
        }
        manifest.names = Arrays.asList(parse(folder, NAMES_NAME, String[].class, REWRITE_NAMES));
        return manifest;
    }

    private static <T> T parse(Path folder, String name, Class<T> type, String nextStep) throws IOException {
        byte[] content = smallFile(folder, name);
        // Windows PowerShell saves UTF-16, which begins with the byte 0xFF.
        Charset charset = content.length > 0 && (content[0] & 0xFE) == 0xFE ? UTF_16 : UTF_8;
        try {
            String text = charset.newDecoder().decode(ByteBuffer.wrap(content)).toString();
            return Optional.ofNullable(Json.GSON.fromJson(text, type))
                    .orElseThrow(() -> new JsonParseException("it is empty"));
        } catch (JsonParseException | CharacterCodingException error) {
            throw new EdgeException(name, "it cannot be read (" + EdgeException.firstLine(error) + ")", nextStep);
        }
    }

    private static byte[] smallFile(Path folder, String name) throws IOException {
        if (Files.size(existing(folder, name)) > MAX_TEXT_BYTES) {
            throw new EdgeException(name, "it is larger than 16 MiB", RESTORE);
        }
        return Files.readAllBytes(folder.resolve(name));
    }

    private static Path existing(Path folder, String name) throws EdgeException {
        if (!Files.isRegularFile(folder.resolve(name))) {
            throw new EdgeException(name, "the bundle lacks this file", RESTORE);
        }
        return folder.resolve(name);
    }

    private static String digest(Path file) throws IOException {
        try (InputStream stream = Files.newInputStream(file)) {
            MessageDigest sha256 = MessageDigest.getInstance("SHA-256");
            byte[] chunk = new byte[1 << 16];
            for (int count = stream.read(chunk); count >= 0; count = stream.read(chunk)) {
                sha256.update(chunk, 0, count);
            }
            return String.format(Locale.ROOT, "%064x", new BigInteger(1, sha256.digest()));
        } catch (NoSuchAlgorithmException error) {
            throw new IllegalStateException("every Java platform has SHA-256", error);
        }
    }
}
