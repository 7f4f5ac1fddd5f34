package dev.edgesdk.core;

import java.io.EOFException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipInputStream;

/** The bundles that the user has imported, each in a folder of its own. */
public final class Library {
    private static final long MAX_BYTES = 1L << 30;
    private static final int MAX_ENTRIES = 256;
    private static final int MAX_NAME_LENGTH = 60;
    private static final String ZIP_IT = "Put one folder that edge-convert wrote in a .zip file, and import that.";

    private final Path root;

    public Library(Path root) throws IOException {
        this.root = Files.createDirectories(root);
    }

    public List<Path> folders() throws IOException {
        try (Stream<Path> all = Files.list(root)) {
            return all.filter(path -> !path.getFileName().toString().startsWith(".")).sorted()
                    .collect(Collectors.toList());
        }
    }

    /** Unpacks a zipped bundle, and keeps it only if it runs. A bundle of the same name is never replaced. */
    public Path add(InputStream archive, String archiveName, Engines engines) throws IOException {
        Path staging = root.resolve(".importing");
        remove(staging);
        Files.createDirectory(staging);
        try {
            unpack(archive, archiveName, staging);
            if (!Files.exists(staging.resolve(ModelBundle.MANIFEST_NAME))) {
                throw new EdgeException(archiveName, "this is not a zipped bundle", ZIP_IT);
            }
            try (Detector detector = new Detector(ModelBundle.open(staging), engines, "cpu", 1)) {
                detector.detect(Frame.generated(64, 64), Thresholds.DEFAULT);
            }
            return Files.move(staging, unusedFolder(archiveName));
        } catch (ZipException | EOFException | IllegalArgumentException error) {
            throw new EdgeException(archiveName, "the archive is damaged (" + EdgeException.firstLine(error) + ")",
                    ZIP_IT);
        } finally {
            remove(staging);
        }
    }

    public void remove(Path folder) throws IOException {
        File[] files = folder.toFile().listFiles();
        for (File file : files == null ? new File[0] : files) {
            Files.delete(file.toPath());
        }
        Files.deleteIfExists(folder);
    }

    /** Bundles are flat, so only the last part of each entry's path is used. */
    private static void unpack(InputStream archive, String archiveName, Path folder) throws IOException {
        ZipInputStream zip = new ZipInputStream(archive);
        byte[] chunk = new byte[1 << 16];
        long bytes = 0;
        int entries = 0;
        for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
            List<String> parts = Arrays.asList(entry.getName().split("[/\\\\]", -1));
            if (parts.contains("..") || parts.get(0).isEmpty()) {
                throw new EdgeException(archiveName, "the path " + entry.getName() + " leaves the bundle", ZIP_IT);
            }
            String name = parts.get(parts.size() - 1);
            boolean wanted = !name.isEmpty() && !name.startsWith(".");  // macOS adds `._model.bin` and the like
            if (wanted && Files.exists(folder.resolve(name))) {
                throw new EdgeException(archiveName, "it holds two files named " + name, ZIP_IT);
            }
            if (++entries > MAX_ENTRIES) {
                throw new EdgeException(archiveName, "it holds more than " + MAX_ENTRIES + " files", ZIP_IT);
            }
            try (OutputStream file = Files.newOutputStream(folder.resolve(wanted ? name : ".unwanted"))) {
                for (int count = zip.read(chunk); count >= 0; count = zip.read(chunk)) {
                    if ((bytes += count) > MAX_BYTES) {
                        throw new EdgeException(archiveName, "it unpacks to more than 1 GiB", ZIP_IT);
                    }
                    file.write(chunk, 0, count);
                }
            }
        }
        Files.deleteIfExists(folder.resolve(".unwanted"));
    }

    private Path unusedFolder(String archiveName) {
        String name = archiveName.replaceFirst("(?i)\\.zip$", "").replaceAll("^\\.|[^\\p{L}\\p{N} ._-]", "_");
        name = name.isEmpty() ? "bundle" : name.substring(0, Math.min(name.length(), MAX_NAME_LENGTH));
        Path folder = root.resolve(name);
        for (int copy = 2; Files.exists(folder); copy++) {
            folder = root.resolve(name + " " + copy);
        }
        return folder;
    }
}
