.PHONY: apk ncnn-runner

# Writes android_demo/build/edge-demo.apk. QNN=1 adds the Snapdragon NPU.
apk: $(VENV_READY)
	$(PYTHON) -m android_demo.tools apk $(if $(filter 1,$(QNN)),--qnn)

# Android Studio needs this before its first build.
ncnn-runner: $(VENV_READY)
	$(PYTHON) -m android_demo.tools ncnn-runner
