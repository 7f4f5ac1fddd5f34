package dev.edgesdk.demo;

import android.content.Intent;
import android.graphics.Bitmap;
import android.graphics.ColorSpace;
import android.graphics.ImageDecoder;
import android.net.Uri;
import android.os.Bundle;
import dev.edgesdk.core.EdgeException;
import dev.edgesdk.core.Manifest;
import java.io.IOException;

/** Detects in a photo that the user picks. */
public final class PhotoActivity extends DetectingScreen {
    private static final int PICK_PHOTO = 1;
    private static final int MIN_LONG_SIDE = 1280;

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        Intent pick = new Intent(Intent.ACTION_GET_CONTENT).addCategory(Intent.CATEGORY_OPENABLE).setType("image/*");
        addButton(R.string.choose_photo, () -> startActivityForResult(pick, PICK_PHOTO));
        inBackground(() -> {
            String provider = detector().engine.provider();
            runOnUiThread(() -> status.setText(provider));
        });
    }

    @Override
    protected void onActivityResult(int request, int result, Intent data) {
        if (request == PICK_PHOTO && result == RESULT_OK) {
            inBackground(() -> detectAndShow(decode(data.getData())));
        }
    }

    /** Upright, in sRGB, and not much larger than the network or the screen can use. */
    private Bitmap decode(Uri uri) throws IOException {
        Manifest.Input input = detector().manifest.input;
        int wanted = Math.max(MIN_LONG_SIDE, Math.max(input.height, input.width));
        ImageDecoder.Source source = ImageDecoder.createSource(getContentResolver(), uri);
        try {
            return ImageDecoder.decodeBitmap(source, (decoder, info, unused) -> {
                decoder.setAllocator(ImageDecoder.ALLOCATOR_SOFTWARE);
                decoder.setTargetColorSpace(ColorSpace.get(ColorSpace.Named.SRGB));
                int longSide = Math.max(info.getSize().getWidth(), info.getSize().getHeight());
                decoder.setTargetSampleSize(Math.max(1, longSide / wanted));
            });
        } catch (ImageDecoder.DecodeException error) {
            throw new EdgeException("the photo", "the file is damaged or not an image", "Choose a JPEG or PNG file.");
        }
    }
}
