package dev.edgesdk.core;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What Linux tells any app about the processor and memory. Files that a vendor hides are passed over. */
public final class Machine {
    // Efficiency cores reach at most about three quarters of the top clock.
    private static final double LITTLE_CLOCK_RATIO = 0.78;

    /** Slowest first. */
    final List<Cluster> clusters = new ArrayList<>();

    /** Cores that share a clock. */
    static final class Cluster {
        String name;
        int cores;
        double maxMhz;
        transient Path folder;
    }

    public Machine(Path sys) {
        File[] policies = sys.resolve("devices/system/cpu/cpufreq").toFile().listFiles();
        for (File policy : policies == null ? new File[0] : policies) {
            Cluster cluster = new Cluster();
            cluster.folder = policy.toPath();
            List<String> cores = lines(cluster.folder.resolve("related_cpus"));
            Double maxMhz = megahertz(cluster.folder.resolve("cpuinfo_max_freq"));
            if (!cores.isEmpty() && maxMhz != null) {
                String[] numbers = cores.get(0).trim().split(" ");
                cluster.name = "cpu" + numbers[0] + (numbers.length > 1 ? "-" + numbers[numbers.length - 1] : "");
                cluster.cores = numbers.length;
                cluster.maxMhz = maxMhz;
                clusters.add(cluster);
            }
        }
        clusters.sort(Comparator.<Cluster>comparingDouble(one -> one.maxMhz).thenComparing(one -> one.name));
    }

    /** Every core but the efficiency cores, for which all the others would wait at each layer. */
    public int fastCores() {
        if (clusters.isEmpty()) {
            return Math.max(1, Runtime.getRuntime().availableProcessors() / 2);
        }
        double slowest = clusters.get(0).maxMhz;
        boolean hasLittle = slowest < LITTLE_CLOCK_RATIO * clusters.get(clusters.size() - 1).maxMhz;
        return clusters.stream().filter(one -> !hasLittle || one.maxMhz > slowest).mapToInt(one -> one.cores).sum();
    }

    Map<String, Double> clocksMhz() {
        Map<String, Double> clocks = new LinkedHashMap<>();
        for (Cluster cluster : clusters) {
            clocks.computeIfAbsent(cluster.name, name -> megahertz(cluster.folder.resolve("scaling_cur_freq")));
        }
        return clocks;
    }

    /** The most memory that a process has held, or 0 where that is hidden. */
    static long peakMemoryBytes(String processId) {
        return lines(Paths.get("/proc", processId, "status")).stream().filter(line -> line.startsWith("VmHWM:"))
                .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", ""))).sum();
    }

    private static Double megahertz(Path file) {
        return lines(file).stream().filter(line -> line.matches("\\d+")).findFirst()
                .map(kilohertz -> Double.parseDouble(kilohertz) / 1000).orElse(null);
    }

    private static List<String> lines(Path file) {
        try {
            return Files.readAllLines(file);
        } catch (IOException hidden) {
            return Collections.emptyList();
        }
    }
}
