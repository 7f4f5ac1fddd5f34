package dev.edgesdk.demo;

import android.app.Activity;
import android.os.Bundle;
import android.util.Log;
import android.view.ViewGroup;
import android.widget.Button;
import android.widget.FrameLayout;
import android.widget.LinearLayout;
import android.widget.TextView;
import dev.edgesdk.core.EdgeException;
import java.io.IOException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** What every screen has: a line of status, a stage, a row of buttons, and one thread for slow work. */
abstract class Screen extends Activity {
    static final String BUNDLE = "bundle";
    static final String DEVICE = "device";

    interface Work {
        void run() throws IOException;
    }

    TextView status;
    FrameLayout stage;
    private final ExecutorService worker = Executors.newSingleThreadExecutor();

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        setContentView(R.layout.screen);
        status = findViewById(R.id.status);
        stage = findViewById(R.id.stage);
    }

    @Override
    protected void onDestroy() {
        worker.shutdown();
        super.onDestroy();
    }

    Button addButton(int label, Runnable action) {
        Button button = new Button(this);
        button.setText(label);
        button.setOnClickListener(view -> action.run());
        LinearLayout buttons = findViewById(R.id.buttons);
        buttons.addView(button, new LinearLayout.LayoutParams(0, ViewGroup.LayoutParams.WRAP_CONTENT, 1));
        return button;
    }

    /** Queues work, from the main thread. A failure becomes the screen's status. */
    void inBackground(Work work) {
        if (worker.isShutdown()) {
            return;
        }
        worker.execute(() -> {
            try {
                work.run();
            } catch (IOException | RuntimeException | LinkageError | OutOfMemoryError error) {
                Log.w("EdgeSdk", error);
                runOnUiThread(() -> status.setText(EdgeException.of(error).getMessage()));
            }
        });
    }
}
