# One table for the two readers of a bundle, Python's and the app's. tests/manifest_cases.py lays each case out as a
# folder, in every format. A case has:
#   set, drop: edits of the good manifest, each at a dotted path
#   refused:   a pattern for the refusal, or nothing if the bundle opens
#   app:       the app's verdict, where it differs
#   formats:   where it applies to only some

good:
  source: model.pt
  target: onnx
  engine: onnxruntime
  precision: fp32
  task: detect
  names: [cat, dog]
  input: {height: 32, width: 64, fixed: false, stride: 16}
  head:
    coding: distances
    levels:
      - {stride: 8, box: box8, classes: classes8}
      - {stride: 16, box: box16, classes: classes16}
  network:
    files: [model.onnx]
    input: pixels
    layout: nchw
    outputs: &whole
      - &box8 {name: box8, shape: [1, 64, 4, 8]}
      - &classes8 {name: classes8, shape: [1, 2, 4, 8]}
      - &box16 {name: box16, shape: [1, 64, 2, 4]}
      - &classes16 {name: classes16, shape: [1, 2, 2, 4]}
  stem:
    weights: stem.npz
    stride: 2
    padding: 2
    activation: silu
    negative_slope: 0
    trunk: {files: [trunk.onnx], input: t1, layout: nchw, outputs: *whole}
  staged:
    scores:
      files: [scores.onnx]
      input: pixels
      layout: nchw
      outputs: [*classes8, *classes16, {name: f8, shape: [1, 8, 4, 8]}, {name: f16, shape: [1, 8, 2, 4]}]
    boxes:
      - &branch8 {features: f8, margin: 2, network: {files: [box8.onnx], input: t8, layout: nchw, outputs: [*box8]}}
      - &branch16 {features: f16, margin: 2, network: {files: [box16.onnx], input: t9, layout: nchw, outputs: [*box16]}}

files: [model.onnx, trunk.onnx, stem.npz, scores.onnx, box8.onnx, box16.onnx, prototypes.onnx]

# Edits that several cases start from.
variants:
  - &whole_only {stem: null, staged: null}
  - &raw {<<: *whole_only, task: raw, head: null}
  - &classifier {<<: *raw, task: classify, network.outputs: [{name: logits, shape: [1, 2]}]}
  - &anchored
    <<: *whole_only
    head: {coding: anchors, levels: [{stride: 8, box: b, classes: c, objectness: o, anchors: [[4, 6], [9, 5]]}]}
    network.outputs: [{name: b, shape: [1, 8, 4, 8]}, {name: c, shape: [1, 4, 4, 8]}, {name: o, shape: [1, 2, 4, 8]}]
  - &with_extra
    <<: *whole_only
    head.levels: [{stride: 8, box: box8, classes: classes8, extra: e}]
    network.outputs: [*box8, *classes8, &e {name: e, shape: [1, 6, 4, 8]}, &p {name: p, shape: [1, 6, 8, 16]}]
  - &masks {<<: *with_extra, task: segment, head.prototypes: p}
  - &pose {<<: *with_extra, task: pose, head.extra_coding: doubled_offsets, head.keypoint_values: 3}
  - &oriented {<<: *with_extra, task: oriented, head.extra_coding: radians, network.outputs.2.shape.1: 1}
  - &staged_masks
    <<: *masks
    staged:
      scores: {files: [scores.onnx], input: pixels, layout: nchw, outputs: [*classes8, {name: f8, shape: [1, 8, 4, 8]}]}
      boxes: [{features: f8, margin: 2, network: {files: [box8.onnx], input: t8, layout: nchw, outputs: [*box8, *e]}}]
      prototypes: {features: f8, margin: 2, network: {files: [prototypes.onnx], input: t8, layout: nchw, outputs: [*p]}}

cases:
  - {}
  - {set: {added: {later: [1]}, input.added: 1, digests: {input: stale}}}
  - {set: *anchored}
  - {set: *raw}
  - {set: {<<: *raw, names: []}}
  - {set: {input.fixed: true, input.placement: corner, input.pad_value: 0}}

  # What only edge-inspect shows
  - set: {verification: &verified {checks: [{height: 32, width: 64, error: 0}], machine: x86_64, latency_ms: 1,
                                   float_latency_ms: 1, source_latency_ms: 1}}
  - {set: {verification: *verified, verification.checks: []}, refused: "checks", app: null}
  - {set: {verification: *verified, verification.latency_ms: 0}, refused: "latency_ms", app: null}

  # The format and the task
  - {set: {format: 3, input: changed in format 3}, refused: "has format 3.*(Upgrade|Build the app again)"}
  - {set: {format: 0}, refused: "cannot be read"}
  - {drop: [format], refused: "cannot be read"}
  - {formats: [2], set: {task: depth, input.placement: warp}, refused: "task depth.*(Upgrade|Build the app again)"}
  - {formats: [2], drop: [task], refused: "`task`|task null"}
  - {formats: [2], set: {task: [detect]}, refused: "cannot be read"}
  - {formats: [2], set: {<<: *raw, task: detect}, refused: "`head`"}
  - {formats: [2], set: {task: raw}, refused: "`head`"}
  - {formats: [1], set: {task: segment}}

  # Tasks and inputs that the app lacks
  - {formats: [2], set: *masks, app: "task segment"}
  - {formats: [2], set: *staged_masks, app: "task segment"}
  - {formats: [2], set: *pose, app: "task pose"}
  - {formats: [2], set: *oriented, app: "task oriented"}
  - {formats: [2], set: {<<: *classifier, input.placement: crop}, app: "task classify"}
  - {formats: [2], set: {<<: *raw, input.placement: crop}, app: "placement crop"}
  - {formats: [2], set: {<<: *raw, input.placement: stretch}, app: "placement stretch"}
  - {formats: [2], set: {<<: *masks, head.prototypes: absent}, refused: "no output absent", app: "task segment"}
  - {formats: [2], set: {<<: *masks, network.outputs.3.shape: [6]}, refused: "holds prototypes", app: "task segment"}
  - {formats: [2], set: {<<: *masks, network.outputs.3.shape.1: 5}, refused: "coefficient", app: "task segment"}
  - {formats: [2], set: {<<: *pose, network.outputs.2.shape.1: 7}, refused: "keypoints", app: "task pose"}
  - {formats: [2], set: {<<: *pose, network.outputs.2.shape.2: 1}, refused: "no output e of 4x8", app: "task pose"}
  - {formats: [2], set: {<<: *oriented, head.extra_coding: degrees}, refused: "extra_coding", app: "task oriented"}
  - {formats: [2], set: {<<: *classifier, network.outputs: *whole}, refused: "one output", app: "task classify"}
  - {formats: [2], set: {<<: *classifier, names: [cat]}, refused: "1 names for 2 classes", app: "task classify"}
  - {set: *with_extra, refused: "boxes do not use", app: null}

  # Names
  - {set: {names: [chat, 猫 😀]}}
  - {set: {names: [cat, dog, cow]}, refused: "3 names for 2 classes"}
  - {set: {names: [cat, null]}, refused: "cannot be read|`names`"}
  - {set: {names: "cat,dog"}, refused: "cannot be read"}
  - {drop: [names], refused: "0 names|`names`|names.json: the bundle lacks"}

  # The input
  - {drop: [input], refused: "`input`"}
  - {set: {input.height: tall}, refused: "cannot be read"}
  - {set: {input.width: 1048576}, refused: "4096"}
  - {set: {input.stride: 0}, refused: "input.stride|must be 1 to"}
  - {set: {input.stride: 8}, refused: "do not fit the head's stride of 16"}
  - {set: {input.height: 40}, refused: "do not fit the head's stride of 8"}
  - {set: {input.height: 64}, refused: "no output classes8 of 8x8 cells"}
  - {set: {input.channels: 4}, refused: "channels"}
  - {set: {input.pad_value: 256}, refused: "255"}
  - {set: {input.placement: warp}, refused: "warp"}
  - {set: {<<: *whole_only, input.placement: stretch}, refused: "need a padded input", app: "placement stretch"}

  # The network and its files
  - {drop: [network], refused: "`network`"}
  - {set: {engine: coreml}, refused: "coreml"}
  - {set: {engine: litert}, refused: "not those of litert"}
  - {set: {engine: ncnn, network.files: [model.onnx, trunk.onnx]}, refused: "not those of ncnn"}
  - {set: {network.files: [stem.npz]}, refused: "not those of onnxruntime"}
  - {set: {network.files: [null]}, refused: "network.files|not those of"}
  - {set: {network.files: [other.onnx]}, refused: "other.onnx has no hash"}
  - {set: {network.files: [../model.onnx]}, refused: "network.files|not those of"}
  - {set: {network.layout: chwn}, refused: "chwn"}
  - {set: {network.input: t1}, refused: "must be named pixels"}
  - {set: {network.outputs: []}, refused: "outputs"}
  - {set: {network.outputs.1: null}, refused: "outputs"}
  - {set: {network.outputs.2.name: box8}, refused: "same name|no output box16"}
  - {set: {network.outputs.0.shape.1: 0}, refused: "shape|no output box8"}
  - {set: {files: {model.onnx: "0", ../secret: "0"}}, refused: "files|not a plain file name"}
  - {set: {<<: *whole_only, files: {model.onnx: "0"}}, refused: "model.onnx: .*truncated or was changed"}
  - {set: {<<: *whole_only, network.files: [gone.onnx], files: {gone.onnx: "0"}}, refused: "lacks this file"}

  # The head
  - {set: {head.coding: polar}, refused: "polar"}
  - {set: {head.coding: anchors}, refused: "anchors do not fit"}
  - {set: {head.coding: yolox}, refused: "box8 holds no boxes"}
  - {set: {head.levels: []}, refused: "levels"}
  - {set: {head.levels: [null]}, refused: "levels"}
  - {set: {head.levels.0.stride: 0}, refused: "stride"}
  - {set: {head.levels.0.stride: 16}, refused: "no output classes8 of 2x4 cells"}
  - {set: {head.levels.0.anchors: [[1, 2]]}, refused: "anchors do not fit"}
  - {set: {head.levels.1.box: absent}, refused: "no output absent"}
  - {set: {network.outputs.2.shape.1: 6}, refused: "box16 holds no boxes"}
  - {set: {<<: *anchored, head.levels.0.box: c, network.outputs.1.shape.1: 8, names: [a, b, c, d]}, refused: "twice"}
  - {set: {<<: *anchored, network.outputs.2.shape.1: 4}, refused: "o holds no objectness"}
  - {set: {head.levels.1.objectness: ""}, refused: "no output  of"}
  - {set: {network.outputs.3.shape.1: 3}, refused: "differ in their number of classes|2 names for 3 classes"}
  - {set: {network.outputs.3.shape: [2, 2, 2, 4]}, refused: "no output classes16"}
  - {set: {network.outputs.3.shape: [1, 2]}, refused: "no output classes16"}
  - {set: {<<: *anchored, head.levels.0.anchors.1: [9]}, refused: "anchors"}
  - {set: {<<: *anchored, network.outputs.1.shape.1: 5}, refused: "no output c of"}

  # The app runs the whole network, and reads neither `stem` nor `staged`
  - {set: {stem: 7}, refused: "stem", app: null}
  - {set: {stem.stride: 1}, refused: "stem.stride", app: null}
  - {set: {stem.weights: other.npz}, refused: "other.npz has no hash", app: null}
  - {set: {stem.trunk.files: [other.onnx]}, refused: "other.onnx has no hash", app: null}
  - {set: {stem.trunk.input: pixels}, refused: "not the rest of the network", app: null}
  - {drop: [stem.trunk.outputs.0], refused: "not the rest of the network", app: null}
  - {set: {task: raw, head: null, input.placement: crop}, refused: "need a padded input", app: "placement crop"}
  - {set: {task: raw, head: null}, refused: "one branch for each level", app: null}
  - {set: {staged.scores.files: [model.onnx]}, refused: "files of its own", app: null}
  - {set: {staged.scores.input: t1}, refused: "do not add up", app: null}
  - {drop: [staged.scores.outputs.0], refused: "do not add up", app: null}
  - {drop: [staged.boxes.1], refused: "do not add up", app: null}
  - {set: {staged.boxes.0.network.outputs.0.shape.1: 4}, refused: "do not add up", app: null}
  - {set: {staged.boxes: [*branch16, *branch8]}, refused: "wrong outputs", app: null}
  - {set: {staged.boxes.0.features: absent}, refused: "no features absent", app: null}
  - {set: {staged.boxes.1.features: f8}, refused: "no features f8", app: null}
  - {set: {staged.boxes.0.margin: -1}, refused: "margin", app: null}
  - {set: {staged.boxes.0.margin: 1000000}, refused: "margin", app: null}
  - formats: [2]
    set: {<<: *staged_masks, staged.scores.outputs.1.shape.3: 5}
    refused: "no features f8"
    app: "task segment"
