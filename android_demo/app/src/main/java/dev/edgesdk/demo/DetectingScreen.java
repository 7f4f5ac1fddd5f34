package dev.edgesdk.demo;

import android.graphics.Bitmap;
import android.os.Bundle;
import dev.edgesdk.core.Detector;
import dev.edgesdk.core.Frame;
import dev.edgesdk.core.ModelBundle;
import dev.edgesdk.core.Thresholds;
import java.io.IOException;
import java.nio.file.Paths;

/** A screen that runs a bundle on pictures, and shows each picture with its boxes and timings. */
abstract class DetectingScreen extends Screen {
    BoxesView boxes;
    private Detector detector;  // only the background thread touches it

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        boxes = new BoxesView(this);
        stage.addView(boxes);
        status.setText(R.string.loading);
    }

    @Override
    protected void onDestroy() {
        inBackground(() -> {
            if (detector != null) {
                detector.close();
            }
        });
        super.onDestroy();
    }

    /** Loads the bundle the first time. Call it in the background. */
    Detector detector() throws IOException {
        if (detector == null) {
            ModelBundle bundle = ModelBundle.open(Paths.get(getIntent().getStringExtra(BUNDLE)));
            String device = getIntent().getStringExtra(DEVICE);
            detector = new Detector(bundle, PhoneEngines.of(this), device, PhoneEngines.MACHINE.fastCores());
        }
        return detector;
    }

    /** Call it in the background. */
    void detectAndShow(Bitmap picture) throws IOException {
        int[] colors = new int[picture.getWidth() * picture.getHeight()];
        picture.getPixels(colors, 0, picture.getWidth(), 0, 0, picture.getWidth(), picture.getHeight());
        Detector loaded = detector();
        Frame frame = Frame.fromArgb(picture.getHeight(), picture.getWidth(), colors);
        Detector.Result result = loaded.detect(frame, Thresholds.DEFAULT);
        String timings = getString(R.string.timings, result.detections.size(), loaded.engine.provider(),
                result.preprocessMs, result.inferenceMs, result.postprocessMs);
        runOnUiThread(() -> {
            boxes.show(picture, result.detections, loaded.manifest.names);
            status.setText(timings);
        });
    }
}
