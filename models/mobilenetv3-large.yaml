# timm's mobilenetv3_large_100, with no dropout. Its features come after conv_head, as timm's do.
head: classifier
layers:
  - {name: conv_stem, op: conv, channels: 16, kernel: 3, stride: 2, padding: 1}
  - {name: bn1, op: batch_norm}
  - {name: act1, op: hardswish}
  - {name: blocks.0.0, block: separable}
  - {name: blocks.1.0, block: inverted, act: relu, wide: 64, width: 24, kernel: 3, padding: 1, stride: 2}
  - {name: blocks.1.1, block: residual, act: relu, wide: 72, width: 24, kernel: 3, padding: 1}
  - {name: blocks.2.0, block: inverted_se, act: relu, wide: 72, squeezed: 24, width: 40, kernel: 5, padding: 2, stride: 2}
  - {name: [blocks.2.1, blocks.2.2], block: residual_se, act: relu, wide: 120, squeezed: 32, width: 40, kernel: 5, padding: 2}
  - {name: blocks.3.0, block: inverted, act: hardswish, wide: 240, width: 80, kernel: 3, padding: 1, stride: 2}
  - {name: blocks.3.1, block: residual, act: hardswish, wide: 200, width: 80, kernel: 3, padding: 1}
  - {name: [blocks.3.2, blocks.3.3], block: residual, act: hardswish, wide: 184, width: 80, kernel: 3, padding: 1}
  - {name: blocks.4.0, block: inverted_se, act: hardswish, wide: 480, squeezed: 120, width: 112, kernel: 3, padding: 1, stride: 1}
  - {name: blocks.4.1, block: residual_se, act: hardswish, wide: 672, squeezed: 168, width: 112, kernel: 3, padding: 1}
  - {name: blocks.5.0, block: inverted_se, act: hardswish, wide: 672, squeezed: 168, width: 160, kernel: 5, padding: 2, stride: 2}
  - {name: [blocks.5.1, blocks.5.2], block: residual_se, act: hardswish, wide: 960, squeezed: 240, width: 160, kernel: 5, padding: 2}
  - {name: blocks.6.0.conv, op: conv, channels: 960, kernel: 1}
  - {name: blocks.6.0.bn1, op: batch_norm}
  - {name: blocks.6.0.act1, op: hardswish}
  - {name: global_pool, op: average_pool}
  - {name: conv_head, op: conv, channels: 1280, kernel: 1, bias: true}
  - {name: act2, op: hardswish}

blocks:
  separable:
    - {name: conv_dw, op: conv, channels: 16, groups: 16, kernel: 3, padding: 1}
    - {name: bn1, op: batch_norm}
    - {name: act1, op: relu}
    - {name: conv_pw, op: conv, channels: 16, kernel: 1}
    - {name: bn2, op: batch_norm}
    - {name: add, op: add, from: [bn2, input]}
  inverted:
    - {name: conv_pw, op: conv, channels: $wide, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: act1, op: $act}
    - {name: conv_dw, op: conv, channels: $wide, groups: $wide, kernel: $kernel, stride: $stride, padding: $padding}
    - {name: bn2, op: batch_norm}
    - {name: act2, op: $act}
    - {name: conv_pwl, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
  residual:
    - {name: conv_pw, op: conv, channels: $wide, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: act1, op: $act}
    - {name: conv_dw, op: conv, channels: $wide, groups: $wide, kernel: $kernel, padding: $padding}
    - {name: bn2, op: batch_norm}
    - {name: act2, op: $act}
    - {name: conv_pwl, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
    - {name: add, op: add, from: [bn3, input]}
  inverted_se:
    - {name: conv_pw, op: conv, channels: $wide, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: act1, op: $act}
    - {name: conv_dw, op: conv, channels: $wide, groups: $wide, kernel: $kernel, stride: $stride, padding: $padding}
    - {name: bn2, op: batch_norm}
    - {name: act2, op: $act}
    - {name: se, block: excite, squeezed: $squeezed, wide: $wide}
    - {name: conv_pwl, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
  residual_se:
    - {name: conv_pw, op: conv, channels: $wide, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: act1, op: $act}
    - {name: conv_dw, op: conv, channels: $wide, groups: $wide, kernel: $kernel, padding: $padding}
    - {name: bn2, op: batch_norm}
    - {name: act2, op: $act}
    - {name: se, block: excite, squeezed: $squeezed, wide: $wide}
    - {name: conv_pwl, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
    - {name: add, op: add, from: [bn3, input]}
  excite:
    - {name: pool, op: average_pool}
    - {name: conv_reduce, op: conv, channels: $squeezed, kernel: 1, bias: true}
    - {name: act, op: relu}
    - {name: conv_expand, op: conv, channels: $wide, kernel: 1, bias: true}
    - {name: gate, op: hard_sigmoid}
    - {name: product, op: multiply, from: [input, gate]}
