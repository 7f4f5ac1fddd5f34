package dev.edgesdk.core;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Lets the Python tests call the core: it answers each request of a JSON file with one line of JSON. */
public final class Probe {
    private static final class Request {
        String call;
        String path;
        String library;
        Manifest.Input input;
        Manifest.Head head;
        Manifest.Network network;
        Thresholds thresholds;
        int[] size;
        String pixels;
        Map<String, float[]> values;
    }

    public static void main(String[] arguments) throws IOException {
        for (Request request : Json.read(Paths.get(arguments[0]), Request[].class)) {
            Object answer;
            try {
                answer = answer(request);
            } catch (EdgeException refusal) {
                answer = Collections.singletonMap("refused", refusal.getMessage());
            }
            System.out.println(Json.GSON.toJson(answer));
        }
    }

    private static Object answer(Request request) throws IOException {
        switch (request.call) {
            case "letterbox":
                return letterbox(request);
            case "decode":
                return decode(request);
            case "detect":
                return detect(Job.read(Paths.get(request.path)));
            case "open":
                return ModelBundle.open(Paths.get(request.path)).manifest.names;
            case "import":
                Path archive = Paths.get(request.path);
                try (InputStream stream = Files.newInputStream(archive)) {
                    Library library = new Library(Paths.get(request.library));
                    return library.add(stream, archive.getFileName().toString(), StandInApp.engines()).toString();
                }
            case "gpuSettings":
                return gpuSettings(ModelBundle.open(Paths.get(request.path)).manifest, request.size);
            case "fastCores":
                return new Machine(Paths.get(request.path)).fastCores();
            default:
                throw new IllegalArgumentException(request.call);
        }
    }

    private static Object letterbox(Request request) {
        Frame frame = new Frame(request.size[0], request.size[1], 3, Base64.getDecoder().decode(request.pixels));
        Letterbox letterbox = new Letterbox(frame, request.input);
        Map<String, Object> answer = new HashMap<>();
        answer.put("size", new int[] {letterbox.canvas.height, letterbox.canvas.width});
        answer.put("pixels", Base64.getEncoder().encodeToString(letterbox.canvas.pixels));
        answer.put("box", letterbox.toFrame(new Detection(request.values.get("box"), 1, 0)).xyxy);
        return answer;
    }

    private static Object gpuSettings(Manifest manifest, int[] size) {
        Map<String, Object> answer = new HashMap<>();
        answer.put("fp32", manifest.needsFp32());
        for (Manifest.Output output : manifest.network.outputs) {
            answer.put(output.name, manifest.storedShape(output, Frame.generated(size[0], size[1])));
        }
        return answer;
    }

    private static Object decode(Request request) {
        Map<String, Tensor> outputs = new HashMap<>();
        for (Manifest.Output output : request.network.outputs) {
            outputs.put(output.name, new Tensor(request.values.get(output.name), output.shape, request.network));
        }
        return Decoder.decode(outputs, request.head, request.thresholds);
    }

    private static Object detect(Job job) throws IOException {
        ModelBundle bundle = ModelBundle.open(job.folder);
        try (Detector detector = new Detector(bundle, StandInApp.engines(), job.device, job.threads)) {
            List<Event.Check> frames = new ArrayList<>();
            for (Frame frame : job.frames) {
                frames.add(new Event.Check(detector.detect(frame, job.check), job.checkValues));
            }
            Map<String, Object> answer = new HashMap<>();
            answer.put("provider", detector.engine.provider());
            answer.put("frames", frames);
            return answer;
        }
    }
}
