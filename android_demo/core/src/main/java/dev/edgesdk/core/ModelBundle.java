package dev.edgesdk.core;

import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Locale;
import java.util.Map;

/** Opening a bundle: nothing reaches an engine until the manifest and every file check out. */
public final class ModelBundle {
    static final String MANIFEST_NAME = "manifest.json";
    static final String RESTORE = "Copy the bundle again, or make a new one with edge-convert.";
    static final String UPGRADE = "Build the app again from the Edge SDK release that made the bundle.";
    private static final int MAX_MANIFEST_BYTES = 16 << 20;

    public final Path folder;
    public final Manifest manifest;

    private static final class Versioned {
        Integer format;
    }

    private ModelBundle(Path folder, Manifest manifest) {
        this.folder = folder;
        this.manifest = manifest;
    }

    public static ModelBundle open(Path folder) throws IOException {
        Path manifestFile = folder.resolve(MANIFEST_NAME);
        if (!Files.isRegularFile(manifestFile)) {
            throw new EdgeException(folder.getFileName(), "this is not a bundle: it has no " + MANIFEST_NAME,
                    "Give the folder that edge-convert wrote.");
        }
        Manifest manifest = readManifest(manifestFile);
        for (Map.Entry<String, String> listed : manifest.files.entrySet()) {
            Path file = folder.resolve(listed.getKey());
            if (!Files.isRegularFile(file)) {
                throw new EdgeException(listed.getKey(), "the bundle lacks this file", RESTORE);
            }
            if (!digest(Files.newInputStream(file)).equals(listed.getValue())) {
                throw new EdgeException(listed.getKey(), "the file is truncated or was changed after conversion",
                        RESTORE);
            }
        }
        FieldDigests.check(Json.read(manifestFile, JsonObject.class), manifest.digests);
        return new ModelBundle(folder, manifest);
    }

    public Path networkFile(int index) {
        return folder.resolve(manifest.network.files.get(index));
    }

    private static Manifest readManifest(Path file) throws IOException {
        if (Files.size(file) > MAX_MANIFEST_BYTES) {
            throw new EdgeException(MANIFEST_NAME, "the manifest is larger than 16 MiB", RESTORE);
        }
        try {
            Versioned versioned = Json.read(file, Versioned.class);
            if (versioned == null || versioned.format == null) {
                throw new JsonParseException("it names no format");
            }
            if (versioned.format > Manifest.FORMAT_VERSION) {
                throw new EdgeException(MANIFEST_NAME, "the bundle has format " + versioned.format
                        + ", and this app reads up to " + Manifest.FORMAT_VERSION, UPGRADE);
            }
            Manifest manifest = Json.read(file, Manifest.class);
            new ManifestRules(file.getFileName(), manifest).check();
            return manifest;
        } catch (JsonParseException error) {
            throw new EdgeException(MANIFEST_NAME,
                    "the manifest cannot be read (" + EdgeException.firstLine(error) + ")", RESTORE);
        }
    }

    /** Closes `content`. */
    static String digest(InputStream content) throws IOException {
        try (InputStream stream = content) {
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
