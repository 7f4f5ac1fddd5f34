package dev.edgesdk.demo;

import android.os.Bundle;
import dev.edgesdk.core.Benchmark;
import dev.edgesdk.core.Event;
import dev.edgesdk.core.Recorder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.function.Consumer;

/** A screen that runs benchmarks. Android gives an app in the background fewer cores, so leaving it ends the run. */
abstract class MeasuringScreen extends Screen {
    Benchmark benchmark;

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        stage.setKeepScreenOn(true);
        prepareBenchmark();
    }

    @Override
    protected void onStop() {
        benchmark.interrupt();
        super.onStop();
    }

    void prepareBenchmark() {
        benchmark = new Benchmark(PhoneEngines.of(this), PhoneEngines.MACHINE);
    }

    Recorder record(Path file, Consumer<Event> listener) throws IOException {
        return new Recorder(file, PhoneEngines.MACHINE, new PhoneSensors(this), listener);
    }
}
