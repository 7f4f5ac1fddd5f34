package dev.edgesdk.core;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** JSON with the snake_case names that the Python side uses. */
final class Json {
    // NaN is written as it is: the host must see what a broken engine gave.
    static final Gson GSON = new GsonBuilder().serializeSpecialFloatingPointValues()
            .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES).create();

    private Json() {}

    static <T> T read(Path file, Class<T> type) throws IOException {
        return GSON.fromJson(new String(Files.readAllBytes(file), StandardCharsets.UTF_8), type);
    }
}
