package dev.edgesdk.demo;

import android.Manifest;
import android.content.pm.PackageManager;
import android.graphics.Bitmap;
import android.os.Bundle;
import android.view.TextureView;

/** Detects in the live camera's frames. Those that arrive while the network is busy are dropped. */
public final class CameraActivity extends DetectingScreen {
    private CameraFeed feed;
    private boolean busy;

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        // The preview lies hidden behind the analysed frame, so that boxes never trail their picture.
        TextureView preview = new TextureView(this);
        stage.addView(preview, 0);
        stage.setKeepScreenOn(true);
        feed = new CameraFeed(preview, this::onFrame, () -> status.setText(R.string.camera_failed));
        if (!mayUseCamera()) {
            requestPermissions(new String[] {Manifest.permission.CAMERA}, 0);
        }
    }

    @Override
    protected void onResume() {
        super.onResume();
        if (mayUseCamera()) {
            status.setText(R.string.loading);
            feed.start();
        } else {
            status.setText(R.string.camera_denied);
        }
    }

    @Override
    protected void onPause() {
        feed.stop();
        super.onPause();
    }

    private boolean mayUseCamera() {
        return checkSelfPermission(Manifest.permission.CAMERA) == PackageManager.PERMISSION_GRANTED;
    }

    private void onFrame() {
        if (busy) {
            return;
        }
        Bitmap picture = feed.latestFrame();
        busy = picture != null;  // after a failure it stays set, and the reason stays on the screen
        if (busy) {
            inBackground(() -> {
                detectAndShow(picture);
                runOnUiThread(() -> busy = false);
            });
        }
    }
}
