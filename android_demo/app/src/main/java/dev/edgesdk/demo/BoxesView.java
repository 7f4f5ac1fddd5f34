package dev.edgesdk.demo;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Matrix;
import android.graphics.Paint;
import android.graphics.RectF;
import android.view.View;
import dev.edgesdk.core.Detection;
import java.util.List;
import java.util.Locale;

/** A picture, fitted to the view, with the boxes that were found in that very picture. */
final class BoxesView extends View {
    // Hues a golden angle apart keep neighbouring classes distinct.
    private static final float HUE_STEP = 137.5f;

    private final Paint paint = new Paint(Paint.ANTI_ALIAS_FLAG | Paint.FILTER_BITMAP_FLAG);
    private final Matrix toView = new Matrix();
    private Bitmap picture;
    private List<Detection> detections;
    private List<String> names;

    BoxesView(Context context) {
        super(context);
        float density = getResources().getDisplayMetrics().density;
        paint.setStrokeWidth(2 * density);
        paint.setTextSize(13 * density);
        setBackgroundColor(Color.BLACK);
    }

    void show(Bitmap picture, List<Detection> detections, List<String> names) {
        this.picture = picture;
        this.detections = detections;
        this.names = names;
        invalidate();
    }

    @Override
    protected void onDraw(Canvas canvas) {
        if (picture == null) {
            return;
        }
        toView.setRectToRect(new RectF(0, 0, picture.getWidth(), picture.getHeight()),
                new RectF(0, 0, getWidth(), getHeight()), Matrix.ScaleToFit.CENTER);
        canvas.drawBitmap(picture, toView, paint);
        for (int index = detections.size() - 1; index >= 0; index--) {  // the strongest goes on top
            drawBox(canvas, detections.get(index));
        }
    }

    private void drawBox(Canvas canvas, Detection found) {
        RectF box = new RectF(found.xyxy[0], found.xyxy[1], found.xyxy[2], found.xyxy[3]);
        toView.mapRect(box);
        paint.setColor(Color.HSVToColor(new float[] {found.classId * HUE_STEP % 360, 0.6f, 1}));
        paint.setStyle(Paint.Style.STROKE);
        canvas.drawRect(box, paint);

        String label = String.format(Locale.getDefault(), " %s %.2f ", names.get(found.classId), found.confidence);
        float width = paint.measureText(label);
        float left = Math.max(Math.min(box.left, getWidth() - width), 0);
        float top = Math.max(box.top - paint.getFontSpacing(), 0);
        paint.setStyle(Paint.Style.FILL);
        canvas.drawRect(left, top, left + width, top + paint.getFontSpacing(), paint);
        paint.setColor(Color.BLACK);
        canvas.drawText(label, left, top - paint.ascent(), paint);
    }
}
