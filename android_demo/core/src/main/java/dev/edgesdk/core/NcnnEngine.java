package dev.edgesdk.core;

import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** ncnn, in a child process. ncnn_runner/runner.cpp describes what goes through the pipes. */
public final class NcnnEngine implements Engine {
    private static final int MAX_COMPLAINT_LENGTH = 400;

    private final ModelBundle bundle;
    private final Process process;
    private final DataInputStream replies;
    private final StringBuffer complaints = new StringBuffer();
    private final Thread listener = new Thread(this::collectComplaints, "ncnn stderr");
    private final String processId;
    private final String provider;
    private byte[] buffer = new byte[0];

    /** `runner` is the command that starts the runner, without its arguments. */
    public NcnnEngine(List<String> runner, ModelBundle bundle, int threads) throws IOException {
        this.bundle = bundle;
        List<String> command = new ArrayList<>(runner);
        command.addAll(Arrays.asList(bundle.networkFile(0).toString(), bundle.networkFile(1).toString(),
                Integer.toString(threads), bundle.manifest.network.input));
        bundle.manifest.network.outputs.forEach(output -> command.add(output.name));
        process = new ProcessBuilder(command).start();
        replies = new DataInputStream(process.getInputStream());
        listener.start();
        StringBuilder greeting = new StringBuilder();
        try {
            for (int next = replies.readUnsignedByte(); next != '\n'; next = replies.readUnsignedByte()) {
                greeting.append((char) next);
            }
        } catch (EOFException error) {
            throw failure();
        }
        String[] words = greeting.toString().split(" ", 2);
        processId = words[0];
        provider = words[1];
    }

    @Override
    public String provider() {
        return provider;
    }

    @Override
    public Map<String, Tensor> run(Frame input) throws IOException {
        try {
            ByteBuffer shape = ByteBuffer.allocate(3 * Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN);
            shape.putInt(input.height).putInt(input.width).putInt(input.channels);
            process.getOutputStream().write(shape.array());
            process.getOutputStream().write(input.pixels);
            process.getOutputStream().flush();
            Map<String, Tensor> outputs = new HashMap<>();
            for (Manifest.Output output : bundle.manifest.network.outputs) {
                outputs.put(output.name, receiveTensor());
            }
            return outputs;
        } catch (IOException error) {
            throw failure();
        }
    }

    @Override
    public long peakOutsideBytes() {
        return Machine.peakMemoryBytes(processId);
    }

    @Override
    public void close() {
        process.destroy();
    }

    private Tensor receiveTensor() throws IOException {
        int rank = receive(1).getInt();
        int[] shape = new int[1 + rank];
        shape[0] = 1;
        receive(rank).asIntBuffer().get(shape, 1, rank);
        float[] values = new float[Arrays.stream(shape).reduce(1, Math::multiplyExact)];
        receive(values.length).asFloatBuffer().get(values);
        return new Tensor(values, shape, bundle.manifest.network);
    }

    private ByteBuffer receive(int numbers) throws IOException {
        int bytes = numbers * Integer.BYTES;
        if (buffer.length < bytes) {
            buffer = new byte[bytes];
        }
        replies.readFully(buffer, 0, bytes);
        return ByteBuffer.wrap(buffer, 0, bytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    /** Reads stderr to its end, since a full pipe would stop the runner. */
    private void collectComplaints() {
        try (BufferedReader lines =
                new BufferedReader(new InputStreamReader(process.getErrorStream(), StandardCharsets.UTF_8))) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                if (complaints.length() < MAX_COMPLAINT_LENGTH) {
                    complaints.append(line).append("; ");
                }
            }
        } catch (IOException closed) {
            // The engine was closed, and nobody is waiting for a reason.
        }
    }

    private EdgeException failure() {
        String status = "it no longer answers";
        try {
            if (process.waitFor(5, TimeUnit.SECONDS)) {
                listener.join();
                status = "exit status " + process.exitValue();
            }
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
        }
        close();
        return new EdgeException(bundle.networkFile(0).getFileName(), "ncnn stopped (" + complaints + status + ")",
                "Convert the model again, with the Edge SDK release that built the app.");
    }
}
