package dev.edgesdk.core;

import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The engines that this build has, by the names that manifests use. A new one is one class and one `add`. */
public final class Engines {
    public interface Opener {
        Engine open(ModelBundle bundle, String device, int threads) throws IOException;
    }

    private final Map<String, Opener> openers = new HashMap<>();
    private final Map<String, List<String>> devices = new HashMap<>();

    public Engines add(String name, Opener opener, String... itsDevices) {
        openers.put(name, opener);
        devices.put(name, Arrays.asList(itsDevices));
        return this;
    }

    public List<String> devices(ModelBundle bundle) throws EdgeException {
        List<String> known = devices.get(bundle.manifest.engine);
        if (known == null) {
            throw new EdgeException(bundle.manifest.engine, "this build lacks the engine", ModelBundle.UPGRADE);
        }
        return known;
    }

    /** A device that is asked for is used or refused, never replaced. */
    Engine open(ModelBundle bundle, String device, int threads) throws IOException {
        List<String> known = devices(bundle);
        if (!known.contains(device)) {
            throw new EdgeException("device '" + device + "'", bundle.manifest.engine + " bundles cannot run on it",
                    "Choose " + String.join(" or ", known) + ", or convert the model for another target.");
        }
        return openers.get(bundle.manifest.engine).open(bundle, device, threads);
    }
}
