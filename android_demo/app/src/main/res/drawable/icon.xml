<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="48dp" android:height="48dp" android:viewportWidth="48" android:viewportHeight="48">
    <path android:fillColor="#12303A" android:pathData="M0,0h48v48h-48z" />
    <path android:pathData="M12,16h24v20h-24z" android:strokeColor="#5FE3B0" android:strokeWidth="3" />
    <path android:fillColor="#5FE3B0" android:pathData="M10.5,10h14v6h-14z" />
</vector>
