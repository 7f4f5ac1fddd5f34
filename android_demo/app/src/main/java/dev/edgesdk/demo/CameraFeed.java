package dev.edgesdk.demo;

import android.graphics.Bitmap;
import android.graphics.SurfaceTexture;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCaptureSession;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CameraManager;
import android.hardware.camera2.CaptureRequest;
import android.hardware.camera2.params.OutputConfiguration;
import android.hardware.camera2.params.SessionConfiguration;
import android.util.Size;
import android.view.Surface;
import android.view.TextureView;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;

/** Streams the first camera, normally the rear one, into a view. Everything here runs on the main thread. */
final class CameraFeed implements TextureView.SurfaceTextureListener {
    private static final Size WANTED = new Size(1280, 720);

    private final TextureView view;
    private final Runnable onFrame;
    private final Runnable onFailure;
    private boolean started;
    private Connection connection;
    private Size upright;

    CameraFeed(TextureView view, Runnable onFrame, Runnable onFailure) {
        this.view = view;
        this.onFrame = onFrame;
        this.onFailure = onFailure;
        view.setSurfaceTextureListener(this);
    }

    void start() {
        started = true;
        if (view.isAvailable() && connection == null) {
            connect();
        }
    }

    void stop() {
        started = false;
        if (connection != null) {
            connection.close();
            connection = null;
        }
    }

    /** The view turns the sensor's image upright for the phone's natural orientation. Null while there is none. */
    Bitmap latestFrame() {
        return connection == null ? null : view.getBitmap(upright.getWidth(), upright.getHeight());
    }

    private void connect() {
        CameraManager cameras = view.getContext().getSystemService(CameraManager.class);
        try {
            String[] ids = cameras.getCameraIdList();
            if (ids.length == 0) {
                fail();
                return;
            }
            CameraCharacteristics camera = cameras.getCameraCharacteristics(ids[0]);
            Size[] sizes = camera.get(CameraCharacteristics.SCALER_STREAM_CONFIGURATION_MAP)
                    .getOutputSizes(SurfaceTexture.class);
            Size size = Collections.min(Arrays.asList(sizes), Comparator.comparingInt(one ->
                    Math.abs(one.getWidth() - WANTED.getWidth()) + Math.abs(one.getHeight() - WANTED.getHeight())));
            boolean sideways = camera.get(CameraCharacteristics.SENSOR_ORIENTATION) % 180 != 0;
            upright = sideways ? new Size(size.getHeight(), size.getWidth()) : size;
            connection = new Connection(size);
            cameras.openCamera(ids[0], connection, null);
        } catch (CameraAccessException | SecurityException error) {
            fail();
        }
    }

    private void fail() {
        stop();
        onFailure.run();
    }

    /** One use of the camera. Its callbacks may still arrive after it was closed. */
    private final class Connection extends CameraDevice.StateCallback {
        private final Size size;
        private final Surface surface = new Surface(view.getSurfaceTexture());
        private CameraDevice device;

        Connection(Size size) {
            this.size = size;
        }

        @Override
        public void onOpened(CameraDevice opened) {
            device = opened;
            if (connection != this) {
                close();
                return;
            }
            view.getSurfaceTexture().setDefaultBufferSize(size.getWidth(), size.getHeight());
            try {
                device.createCaptureSession(new SessionConfiguration(SessionConfiguration.SESSION_REGULAR,
                        Collections.singletonList(new OutputConfiguration(surface)),
                        view.getContext().getMainExecutor(), new Streamer()));
            } catch (CameraAccessException | IllegalStateException error) {
                lost();
            }
        }

        @Override
        public void onDisconnected(CameraDevice gone) {
            device = gone;
            lost();
        }

        @Override
        public void onError(CameraDevice broken, int error) {
            onDisconnected(broken);
        }

        void close() {
            if (device != null) {
                device.close();
            }
            surface.release();
        }

        private void lost() {
            if (connection == this) {
                fail();
            } else {
                close();
            }
        }

        private final class Streamer extends CameraCaptureSession.StateCallback {
            @Override
            public void onConfigured(CameraCaptureSession session) {
                try {
                    CaptureRequest.Builder request = device.createCaptureRequest(CameraDevice.TEMPLATE_PREVIEW);
                    request.addTarget(surface);
                    session.setRepeatingRequest(request.build(), null, null);
                } catch (CameraAccessException | IllegalStateException error) {
                    lost();
                }
            }

            @Override
            public void onConfigureFailed(CameraCaptureSession session) {
                lost();
            }
        }
    }

    @Override
    public void onSurfaceTextureAvailable(SurfaceTexture texture, int width, int height) {
        if (started) {
            start();
        }
    }

    @Override
    public void onSurfaceTextureSizeChanged(SurfaceTexture texture, int width, int height) {
        // Frames are read at the camera's size, whatever the view's.
    }

    @Override
    public boolean onSurfaceTextureDestroyed(SurfaceTexture texture) {
        stop();
        return true;
    }

    @Override
    public void onSurfaceTextureUpdated(SurfaceTexture texture) {
        // This is called while the window draws, when the texture cannot be read yet.
        view.post(onFrame);
    }
}
