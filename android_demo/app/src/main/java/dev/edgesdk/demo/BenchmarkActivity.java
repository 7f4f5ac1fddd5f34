package dev.edgesdk.demo;

import android.app.AlertDialog;
import android.content.ContentValues;
import android.content.Intent;
import android.net.Uri;
import android.os.Build;
import android.os.Bundle;
import android.provider.MediaStore;
import android.widget.Button;
import dev.edgesdk.core.Benchmark;
import dev.edgesdk.core.EdgeException;
import dev.edgesdk.core.Event;
import dev.edgesdk.core.Frame;
import dev.edgesdk.core.Job;
import dev.edgesdk.core.Recorder;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Times a bundle with no computer attached, draws its latency, and shares the summary with the raw record. */
public final class BenchmarkActivity extends MeasuringScreen {
    private static final int[] MINUTES = {1, 3, 10};

    private final List<Double> sortedMs = new ArrayList<>();
    private Path folder;
    private Path recordFile;
    private ChartView chart;
    private Button start;
    private Button stop;
    private Button share;
    private String heading;
    private double firstFrameS;

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        folder = Paths.get(getIntent().getStringExtra(BUNDLE));
        recordFile = getCacheDir().toPath().resolve("record.jsonl");
        chart = new ChartView(this);
        stage.addView(chart);
        status.setText(R.string.benchmark_intro);
        start = addButton(R.string.start, this::askDuration);
        stop = addButton(R.string.stop,
                () -> benchmark.stop(new EdgeException("the run", "it was stopped", "The figures cover its start.")));
        share = addButton(R.string.share, this::shareResults);
        showButtons(false);
    }

    private void askDuration() {
        String[] labels = Arrays.stream(MINUTES).mapToObj(n -> getString(R.string.minutes, n)).toArray(String[]::new);
        new AlertDialog.Builder(this).setItems(labels, (dialog, index) -> run(60 * MINUTES[index])).show();
    }

    private void run(int seconds) {
        sortedMs.clear();
        chart.reset(seconds);
        status.setText(R.string.loading);
        showButtons(true);
        prepareBenchmark();
        Benchmark running = benchmark;
        inBackground(() -> {
            try (Recorder recorder = record(recordFile, event -> runOnUiThread(() -> show(event)))) {
                running.run(() -> job(seconds), recorder);
            } catch (EdgeException reason) {
                runOnUiThread(() -> status.setText((sortedMs.isEmpty() ? "" : status.getText() + "\n")
                        + reason.getMessage()));
            } finally {
                runOnUiThread(() -> showButtons(false));
            }
        });
    }

    private Job job(int seconds) {
        Job job = new Job();
        job.folder = folder;
        job.device = getIntent().getStringExtra(DEVICE);
        job.durationS = seconds;
        job.frames.add(Frame.generated(720, 1280));
        return job;
    }

    private void show(Event event) {
        if (event instanceof Event.Loaded) {
            Event.Loaded loaded = (Event.Loaded) event;
            heading = getString(R.string.benchmark_loaded, folder.getFileName(), Build.MANUFACTURER + " " + Build.MODEL,
                    loaded.provider, loaded.threads, loaded.loadMs, loaded.firstFrameMs);
        } else if (event instanceof Event.Timing) {
            Event.Timing frame = (Event.Timing) event;
            double totalMs = frame.preprocessMs + frame.inferenceMs + frame.postprocessMs;
            firstFrameS = sortedMs.isEmpty() ? frame.timeS : firstFrameS;
            chart.add(frame.timeS - firstFrameS, totalMs);
            int place = Collections.binarySearch(sortedMs, totalMs);
            sortedMs.add(place < 0 ? -place - 1 : place, totalMs);
        } else if (event instanceof Event.Sample && !sortedMs.isEmpty()) {  // a few times a second
            int count = sortedMs.size();
            status.setText(getString(R.string.benchmark_progress, heading, count, sortedMs.get(count / 2),
                    sortedMs.get(count * 9 / 10), ((Event.Sample) event).thermalStatus));
            chart.invalidate();
        }
    }

    private void showButtons(boolean running) {
        start.setEnabled(!running);
        stop.setEnabled(running);
        share.setEnabled(!running && !sortedMs.isEmpty());
    }

    private void shareResults() {
        String summary = status.getText().toString();
        inBackground(() -> {
            Intent send = new Intent(Intent.ACTION_SEND).setType("text/plain").putExtra(Intent.EXTRA_TEXT, summary)
                    .putExtra(Intent.EXTRA_STREAM, saveToDownloads()).addFlags(Intent.FLAG_GRANT_READ_URI_PERMISSION);
            runOnUiThread(() -> startActivity(Intent.createChooser(send, null)));
        });
    }

    private Uri saveToDownloads() throws IOException {
        ContentValues file = new ContentValues();
        file.put(MediaStore.MediaColumns.DISPLAY_NAME, folder.getFileName() + " benchmark.jsonl");
        Uri uri = getContentResolver().insert(MediaStore.Downloads.EXTERNAL_CONTENT_URI, file);
        try (OutputStream stream = getContentResolver().openOutputStream(uri)) {
            Files.copy(recordFile, stream);
        }
        return uri;
    }
}
