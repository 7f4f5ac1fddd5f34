package dev.edgesdk.demo;

import android.app.KeyguardManager;
import android.os.Bundle;
import android.view.WindowManager;
import dev.edgesdk.core.Job;
import dev.edgesdk.core.Recorder;
import java.io.IOException;
import java.nio.file.Path;
import java.nio.file.Paths;

/** Runs the job file that adb names in the extra `job`, and records it in the app's folder on shared storage. */
public final class HeadlessActivity extends MeasuringScreen {
    // The screen's power counts in the battery's current, so it is kept low and the same for every run.
    private static final float BRIGHTNESS = 0.02f;

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        status.setText(R.string.headless);
        WindowManager.LayoutParams window = getWindow().getAttributes();
        window.screenBrightness = BRIGHTNESS;
        getWindow().setAttributes(window);
        if (state != null) {  // Android has brought the screen back after a crash: the record must stay as it is
            finishAndRemoveTask();
            return;
        }
        if (getSystemService(KeyguardManager.class).isKeyguardLocked()) {
            benchmark.interrupt();
        }
        inBackground(this::runJob);
    }

    private void runJob() throws IOException {
        Path record = getExternalFilesDir(null).toPath().resolve("record.jsonl");
        try (Recorder recorder = record(record, event -> {})) {
            benchmark.run(() -> Job.read(Paths.get(getIntent().getStringExtra("job"))), recorder);
        } finally {
            runOnUiThread(this::finishAndRemoveTask);
        }
    }
}
