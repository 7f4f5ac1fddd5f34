package dev.edgesdk.demo;

import android.content.Context;
import android.system.ErrnoException;
import android.system.Os;
import dev.edgesdk.core.Engines;
import dev.edgesdk.core.Machine;
import dev.edgesdk.core.NcnnEngine;
import dev.edgesdk.core.OnnxEngine;
import java.io.IOException;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.List;

/** The engines and the processor of this phone. */
final class PhoneEngines {
    static final Machine MACHINE = new Machine(Paths.get("/sys"));

    private PhoneEngines() {}

    static Engines of(Context context) {
        String libraries = context.getApplicationInfo().nativeLibraryDir;
        // Android lets an app execute only what was installed as a library, hence the runner's name.
        List<String> runner = Collections.singletonList(libraries + "/libncnn_runner.so");
        return new Engines()
                .add("ncnn", (bundle, device, threads) -> new NcnnEngine(runner, bundle, threads), "cpu")
                .add("litert", (bundle, device, threads) -> device.equals("gpu")
                        ? new LiteRtGpuEngine(bundle, threads) : new LiteRtEngine(bundle, threads), "cpu", "gpu")
                .add("onnxruntime", (bundle, device, threads) -> {
                    showNpuItsLibraries(libraries);
                    return new OnnxEngine(bundle, device, threads);
                }, OnnxEngine.DEVICES);
    }

    private static void showNpuItsLibraries(String folder) throws IOException {
        try {
            Os.setenv("ADSP_LIBRARY_PATH", folder, true);
        } catch (ErrnoException error) {
            throw new IOException(error);
        }
    }
}
