package dev.edgesdk.demo;

import android.content.Context;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Paint;
import android.view.View;
import java.util.Arrays;

/** The mean latency in each second of a run, so that a slowdown from heat shows as a rising line. */
final class ChartView extends View {
    private static final int LINE_COLOR = 0xFF5FE3B0;
    private static final int GRID_LINES = 4;

    private final Paint paint = new Paint(Paint.ANTI_ALIAS_FLAG);
    private final float unit = getResources().getDisplayMetrics().density;
    private double[] totalMs = new double[0];
    private int[] frames = new int[0];

    ChartView(Context context) {
        super(context);
        paint.setTextSize(12 * unit);
        paint.setStrokeCap(Paint.Cap.ROUND);
    }

    void reset(int seconds) {
        totalMs = new double[seconds];
        frames = new int[seconds];
        invalidate();
    }

    void add(double timeS, double latencyMs) {
        int second = Math.min((int) timeS, frames.length - 1);
        totalMs[second] += latencyMs;
        frames[second]++;
    }

    @Override
    protected void onDraw(Canvas canvas) {
        if (frames.length == 0) {
            return;
        }
        double[] meanMs = new double[frames.length];
        Arrays.setAll(meanMs, second -> totalMs[second] / Math.max(frames[second], 1));
        double stepMs = Math.floor(Arrays.stream(meanMs).max().orElse(0) / GRID_LINES) + 1;
        float left = 64 * unit;
        float right = getWidth() - 32 * unit;
        float bottom = getHeight() - 32 * unit;
        float step = (bottom - 16 * unit) / GRID_LINES;

        paint.setColor(Color.GRAY);
        paint.setStrokeWidth(1);
        for (int line = 0; line <= GRID_LINES; line++) {
            float y = bottom - line * step;
            canvas.drawLine(left, y, right, y, paint);
            paint.setTextAlign(Paint.Align.RIGHT);
            canvas.drawText(label(R.string.chart_milliseconds, line * stepMs), left - 8 * unit, y + 4 * unit, paint);
            paint.setTextAlign(Paint.Align.CENTER);
            canvas.drawText(label(R.string.chart_seconds, (double) frames.length * line / GRID_LINES),
                    left + (right - left) * line / GRID_LINES, bottom + 20 * unit, paint);
        }

        paint.setColor(LINE_COLOR);
        paint.setStrokeWidth(2 * unit);
        float[] previous = null;
        for (int second = 0; second < frames.length; second++) {
            if (frames[second] > 0) {
                float x = left + (right - left) * (second + 0.5f) / frames.length;
                float[] point = {x, (float) (bottom - step * meanMs[second] / stepMs)};
                previous = previous == null ? point : previous;
                canvas.drawLine(previous[0], previous[1], point[0], point[1], paint);
                previous = point;
            }
        }
    }

    private String label(int format, double value) {
        return getResources().getString(format, value);
    }
}
