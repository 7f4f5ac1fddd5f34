<?xml version="1.0" encoding="UTF-8"?>
<!-- What `make apk` fetches. It builds nothing, and takes its versions from gradle.properties. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.edgesdk</groupId>
  <artifactId>edge-demo-libraries</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <!-- In the order that they are asked. Google's is the home of R8 and LiteRT. -->
  <repositories>
    <repository><id>central</id><url>https://repo.maven.apache.org/maven2</url></repository>
    <repository><id>google</id><url>https://dl.google.com/dl/android/maven2</url></repository>
  </repositories>

  <dependencies>
    <!-- Not packaged: D8, Android 10 to compile against, and ONNX Runtime for running the core on a desktop. -->
    <dependency>
      <groupId>com.android.tools</groupId>
      <artifactId>r8</artifactId>
      <version>${r8Version}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>android-all</artifactId>
      <version>10-robolectric-5803371</version>
    </dependency>
    <dependency>
      <groupId>com.microsoft.onnxruntime</groupId>
      <artifactId>onnxruntime</artifactId>
      <version>${onnxruntimeDesktopVersion}</version>
    </dependency>

    <!-- Android libraries name their own dependencies as jars, which do not exist, so each is listed here. -->
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
      <version>${gsonVersion}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>com.google.ai.edge.litert</groupId>
      <artifactId>litert</artifactId>
      <version>${litertVersion}</version>
      <type>aar</type>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>com.google.ai.edge.litert</groupId>
      <artifactId>litert-api</artifactId>
      <version>${litertVersion}</version>
      <type>aar</type>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>com.google.ai.edge.litert</groupId>
      <artifactId>litert-gpu</artifactId>
      <version>${litertVersion}</version>
      <type>aar</type>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>org.jetbrains.kotlin</groupId>
      <artifactId>kotlin-stdlib</artifactId>
      <version>${kotlinVersion}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>cpu</id>
      <activation><property><name>!qnn</name></property></activation>
      <dependencies>
        <dependency>
          <groupId>com.microsoft.onnxruntime</groupId>
          <artifactId>onnxruntime-android</artifactId>
          <version>${onnxruntimeVersion}</version>
          <type>aar</type>
          <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>qnn</id>
      <activation><property><name>qnn</name></property></activation>
      <dependencies>
        <dependency>
          <groupId>com.microsoft.onnxruntime</groupId>
          <artifactId>onnxruntime-android-qnn</artifactId>
          <version>${onnxruntimeQnnVersion}</version>
          <type>aar</type>
          <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
        </dependency>
        <dependency>
          <groupId>com.qualcomm.qti</groupId>
          <artifactId>qnn-runtime</artifactId>
          <version>${qnnRuntimeVersion}</version>
          <type>aar</type>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
