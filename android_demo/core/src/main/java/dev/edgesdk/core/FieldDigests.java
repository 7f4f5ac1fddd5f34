package dev.edgesdk.core;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeSet;

/** Notices a manifest that was edited by hand, and would give wrong boxes or crash an engine. */
final class FieldDigests {
    private static final String[] FIELDS_IN_USE = {"engine", "input", "head", "network", "files"};
    private static final int HEX_DIGITS = 16;

    private FieldDigests() {}

    static void check(JsonObject manifest, Map<String, String> digests) throws IOException {
        for (String field : FIELDS_IN_USE) {
            byte[] text = asPythonWritesIt(manifest.get(field)).getBytes(StandardCharsets.US_ASCII);
            String digest = ModelBundle.digest(new ByteArrayInputStream(text)).substring(0, HEX_DIGITS);
            if (digests == null || !digest.equals(digests.get(field))) {
                throw new EdgeException(ModelBundle.MANIFEST_NAME,
                        "`" + field + "` was changed after conversion, and no longer describes the model",
                        ModelBundle.RESTORE);
            }
        }
    }

    private static String asPythonWritesIt(JsonElement value) {
        if (value == null || value.isJsonNull()) {
            return "null";
        }
        if (value.isJsonArray()) {
            StringJoiner items = new StringJoiner(", ", "[", "]");
            value.getAsJsonArray().forEach(item -> items.add(asPythonWritesIt(item)));
            return items.toString();
        }
        if (value.isJsonObject()) {
            StringJoiner members = new StringJoiner(", ", "{", "}");
            for (String key : new TreeSet<>(value.getAsJsonObject().keySet())) {
                members.add(quoted(key) + ": " + asPythonWritesIt(value.getAsJsonObject().get(key)));
            }
            return members.toString();
        }
        // Gson keeps a number as the file spelt it.
        return value.getAsJsonPrimitive().isString() ? quoted(value.getAsString()) : value.toString();
    }

    private static String quoted(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char letter : text.toCharArray()) {
            int escape = "\"\\\b\f\n\r\t".indexOf(letter);
            if (escape >= 0) {
                quoted.append('\\').append("\"\\bfnrt".charAt(escape));
            } else if (letter < ' ' || letter > '~') {
                quoted.append(String.format(Locale.ROOT, "\\u%04x", (int) letter));
            } else {
                quoted.append(letter);
            }
        }
        return quoted.append('"').toString();
    }
}
