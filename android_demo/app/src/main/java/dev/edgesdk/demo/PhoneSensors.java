package dev.edgesdk.demo;

import android.content.Context;
import android.content.Intent;
import android.content.IntentFilter;
import android.os.BatteryManager;
import android.os.PowerManager;
import dev.edgesdk.core.Event;
import java.util.function.Supplier;

/** Reads the battery and the thermal status. */
final class PhoneSensors implements Supplier<Event.Sample> {
    private static final int MISSING = Integer.MIN_VALUE;

    private final Context context;

    PhoneSensors(Context context) {
        this.context = context.getApplicationContext();
    }

    @Override
    public Event.Sample get() {
        Event.Sample sample = new Event.Sample();
        BatteryManager battery = context.getSystemService(BatteryManager.class);
        sample.current = known(battery.getIntProperty(BatteryManager.BATTERY_PROPERTY_CURRENT_NOW));
        sample.charge = known(battery.getIntProperty(BatteryManager.BATTERY_PROPERTY_CHARGE_COUNTER));
        sample.thermalStatus = context.getSystemService(PowerManager.class).getCurrentThermalStatus();
        Intent state = context.registerReceiver(null, new IntentFilter(Intent.ACTION_BATTERY_CHANGED));
        if (state != null) {
            sample.voltage = known(state.getIntExtra(BatteryManager.EXTRA_VOLTAGE, MISSING));
            sample.plugged = state.getIntExtra(BatteryManager.EXTRA_PLUGGED, 0) != 0;
            Integer tenths = known(state.getIntExtra(BatteryManager.EXTRA_TEMPERATURE, MISSING));
            sample.batteryC = tenths == null ? null : tenths / 10.0;
        }
        return sample;
    }

    private static Integer known(int value) {
        return value == MISSING ? null : value;
    }
}
