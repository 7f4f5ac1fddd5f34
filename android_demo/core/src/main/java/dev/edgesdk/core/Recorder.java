package dev.edgesdk.core;

import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Samples the sensors and writes events as JSON lines, on a thread of its own. A crash loses one period at most. */
public final class Recorder implements Closeable {
    private static final long PERIOD_MS = 250;

    private final Queue<Event> unwritten = new ConcurrentLinkedQueue<>();
    private final ScheduledExecutorService thread = Executors.newSingleThreadScheduledExecutor();
    private final Writer writer;
    private final Machine machine;
    private final Supplier<Event.Sample> sensors;
    private final Consumer<Event> listener;
    private final Future<?> sampling;

    public Recorder(Path file, Machine machine, Supplier<Event.Sample> sensors, Consumer<Event> listener)
            throws IOException {
        this.writer = Files.newBufferedWriter(file);
        this.machine = machine;
        this.sensors = sensors;
        this.listener = listener;
        this.sampling = thread.scheduleWithFixedDelay(this::tick, 0, PERIOD_MS, TimeUnit.MILLISECONDS);
    }

    /** Throws what stopped the sampling, if anything has. */
    void add(Event event) throws IOException {
        unwritten.add(event);
        if (sampling.isDone()) {
            await(sampling);
        }
    }

    /** Records why the benchmark cannot go on, and returns that reason. */
    EdgeException fail(Throwable error) {
        EdgeException reason = EdgeException.of(error);
        unwritten.add(new Event.Failed(reason));
        return reason;
    }

    @Override
    public void close() throws IOException {
        sampling.cancel(false);
        try {
            await(thread.submit(this::tick));
        } finally {
            thread.shutdown();
            writer.close();
        }
    }

    private void tick() {
        Event.Sample sample = sensors.get();
        sample.clocksMhz = machine.clocksMhz();
        unwritten.add(sample);
        try {
            for (Event event = unwritten.poll(); event != null; event = unwritten.poll()) {
                writer.append(Json.GSON.toJson(event)).append('\n');
                listener.accept(event);
            }
            writer.flush();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static void await(Future<?> work) throws IOException {
        try {
            work.get();
        } catch (ExecutionException error) {
            throw EdgeException.of(error.getCause());
        } catch (InterruptedException error) {
            throw new InterruptedIOException();
        }
    }
}
