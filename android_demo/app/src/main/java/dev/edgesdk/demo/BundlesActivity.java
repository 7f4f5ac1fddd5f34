package dev.edgesdk.demo;

import android.app.AlertDialog;
import android.content.Intent;
import android.database.Cursor;
import android.net.Uri;
import android.os.Bundle;
import android.provider.OpenableColumns;
import android.widget.ArrayAdapter;
import android.widget.ListView;
import dev.edgesdk.core.EdgeException;
import dev.edgesdk.core.Library;
import dev.edgesdk.core.Manifest;
import dev.edgesdk.core.ModelBundle;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;

/** The first screen: the imported bundles, and what to do with one. */
public final class BundlesActivity extends Screen {
    private static final int PICK_ARCHIVE = 1;

    private ListView list;

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        list = new ListView(this);
        stage.addView(list);
        // File managers disagree on the type of a .zip file, so any file is offered.
        Intent pick = new Intent(Intent.ACTION_OPEN_DOCUMENT).addCategory(Intent.CATEGORY_OPENABLE).setType("*/*");
        addButton(R.string.import_bundle, () -> startActivityForResult(pick, PICK_ARCHIVE));
        inBackground(this::showBundles);
    }

    @Override
    protected void onActivityResult(int request, int result, Intent data) {
        if (request == PICK_ARCHIVE && result == RESULT_OK) {
            status.setText(R.string.importing);
            inBackground(() -> importArchive(data.getData()));
        }
    }

    private Library library() throws IOException {
        return new Library(getFilesDir().toPath().resolve("bundles"));
    }

    private void importArchive(Uri uri) throws IOException {
        String[] columns = {OpenableColumns.DISPLAY_NAME};
        try (Cursor about = getContentResolver().query(uri, columns, null, null, null);
                InputStream archive = getContentResolver().openInputStream(uri)) {
            String name = about != null && about.moveToFirst() ? about.getString(0) : null;
            library().add(archive, name == null ? "bundle" : name, PhoneEngines.of(this));
        }
        showBundles();
    }

    private void showBundles() throws IOException {
        List<String> rows = new ArrayList<>();
        List<Runnable> actions = new ArrayList<>();
        for (Path folder : library().folders()) {
            try {
                ModelBundle bundle = ModelBundle.open(folder);
                List<String> devices = PhoneEngines.of(this).devices(bundle);
                Manifest manifest = bundle.manifest;
                rows.add(getString(R.string.bundle_summary, folder.getFileName(), manifest.target, manifest.precision,
                        manifest.input.height, manifest.input.width, manifest.names.size()));
                actions.add(() -> offer(folder, devices, manifest.head != null));
            } catch (EdgeException refusal) {
                rows.add(folder.getFileName() + "\n" + refusal.getMessage());
                actions.add(() -> ask(folder.getFileName().toString(), new String[] {getString(R.string.remove)},
                        choice -> remove(folder)));
            }
        }
        runOnUiThread(() -> {
            status.setText(rows.isEmpty() ? R.string.no_bundles : R.string.choose_bundle);
            list.setAdapter(new ArrayAdapter<>(this, android.R.layout.simple_list_item_1, rows));
            list.setOnItemClickListener((parent, view, position, id) -> actions.get(position).run());
        });
    }

    private void offer(Path folder, List<String> devices, boolean detects) {
        List<String> labels = new ArrayList<>();
        List<Runnable> actions = new ArrayList<>();
        if (detects) {
            labels.add(getString(R.string.photo));
            actions.add(() -> open(PhotoActivity.class, folder, devices));
            labels.add(getString(R.string.camera));
            actions.add(() -> open(CameraActivity.class, folder, devices));
        }
        labels.add(getString(R.string.benchmark));
        actions.add(() -> open(BenchmarkActivity.class, folder, devices));
        labels.add(getString(R.string.remove));
        actions.add(() -> remove(folder));
        ask(folder.getFileName().toString(), labels.toArray(new String[0]), choice -> actions.get(choice).run());
    }

    private void open(Class<? extends Screen> screen, Path folder, List<String> devices) {
        IntConsumer start = choice -> startActivity(
                new Intent(this, screen).putExtra(BUNDLE, folder.toString()).putExtra(DEVICE, devices.get(choice)));
        if (devices.size() == 1) {
            start.accept(0);
        } else {
            ask(getString(R.string.choose_device), devices.toArray(new String[0]), start);
        }
    }

    private void remove(Path folder) {
        inBackground(() -> {
            library().remove(folder);
            showBundles();
        });
    }

    private void ask(String title, String[] choices, IntConsumer chosen) {
        new AlertDialog.Builder(this).setTitle(title).setItems(choices, (dialog, index) -> chosen.accept(index)).show();
    }
}
