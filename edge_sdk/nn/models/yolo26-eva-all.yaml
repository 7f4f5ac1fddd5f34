# YOLO26 with C3k2_EVA in place of every C3k2, each as wide as the block it replaces.
# Put the scale in the name: YOLO("yolo26n-eva-all.yaml").
# C3k2_EVA takes [channels, shortcut, e, alpha, g], then any EVABlock keywords, such as {dilation: 2}.
nc: 80
end2end: true
reg_max: 1
scales:  # depth, width, channel cap
  n: [0.5, 0.25, 1024]
  s: [0.5, 0.5, 1024]
  m: [0.5, 1.0, 512]
  l: [1.0, 1.0, 512]
  x: [1.0, 1.5, 512]

backbone:
  - [-1, 1, Conv, [64, 3, 2]]
  # Stage 1, stride 4
  - [-1, 1, Conv, [128, 3, 2]]
  - [-1, 2, C3k2_EVA, [256, true, 0.25]]
  # Stage 2, stride 8: ends at layer 4
  - [-1, 1, Conv, [256, 3, 2]]
  - [-1, 2, C3k2_EVA, [512, true, 0.25]]
  # Stage 3, stride 16: ends at layer 6
  - [-1, 1, Conv, [512, 3, 2]]
  - [-1, 2, C3k2_EVA, [512, true, 0.5]]
  # Stage 4, stride 32: ends at layer 10
  - [-1, 1, Conv, [1024, 3, 2]]
  - [-1, 2, C3k2_EVA, [1024, true, 0.5]]
  - [-1, 1, SPPF, [1024, 5, 3, true]]
  - [-1, 2, C2PSA, [1024]]

head:
  # Up to stride 16 (layer 13) and stride 8 (layer 16)
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 6], 1, Concat, [1]]
  - [-1, 2, C3k2_EVA, [512, true, 0.5]]
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 4], 1, Concat, [1]]
  - [-1, 2, C3k2_EVA, [256, true, 0.5]]
  # Down to stride 16 (layer 19) and stride 32 (layer 22)
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 13], 1, Concat, [1]]
  - [-1, 2, C3k2_EVA, [512, true, 0.5]]
  - [-1, 1, Conv, [512, 3, 2]]
  - [[-1, 10], 1, Concat, [1]]
  - [-1, 1, C3k2_EVA, [1024, true, 0.5]]
  - [[16, 19, 22], 1, Detect, [nc]]
