package dev.edgesdk.core;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** One block of a benchmark, as the host's protocol.py or the benchmark screen asks for it. */
public final class Job {
    public String device = "cpu";
    public double durationS;
    /** Null: one for each fast core. */
    Integer threads;
    /** Null: frames follow each other without a pause. */
    Double fps;
    double idleS;
    double warmupS = 1;
    int warmupFrames = 3;
    /** If set, the first frame's results are recorded, at these thresholds, for the host to compare with its own. */
    Thresholds check;
    int checkValues;

    public transient Path folder;
    public transient List<Frame> frames = new ArrayList<>();

    // In a job file, paths are relative to the file.
    private String bundle;
    private List<RawImage> images;

    /** BGR bytes with no header, so that no image decoder comes between the host's pixels and the phone's. */
    private static final class RawImage {
        String file;
        int height;
        int width;
    }

    /** A job is made inside the run, so that a failure to make it is recorded like any other. */
    public interface Source {
        Job get() throws IOException;
    }

    public static Job read(Path file) throws IOException {
        Job job = Json.read(file, Job.class);
        job.folder = file.resolveSibling(job.bundle);
        for (RawImage image : job.images) {
            byte[] pixels = Files.readAllBytes(file.resolveSibling(image.file));
            job.frames.add(new Frame(image.height, image.width, 3, pixels));
        }
        return job;
    }
}
