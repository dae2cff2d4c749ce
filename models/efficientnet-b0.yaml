# timm's efficientnet_b0, with no dropout or stochastic depth.
head: classifier
layers:
  - {name: conv_stem, op: conv, channels: 32, kernel: 3, stride: 2, padding: 1}
  - {name: bn1, op: batch_norm}
  - {name: act1, op: silu}
  - {name: blocks.0.0, block: separable}
  - {name: blocks.1.0, block: inverted, wide: 96, squeezed: 4, width: 24, kernel: 3, padding: 1, stride: 2}
  - {name: blocks.1.1, block: residual, wide: 144, squeezed: 6, width: 24, kernel: 3, padding: 1}
  - {name: blocks.2.0, block: inverted, wide: 144, squeezed: 6, width: 40, kernel: 5, padding: 2, stride: 2}
  - {name: blocks.2.1, block: residual, wide: 240, squeezed: 10, width: 40, kernel: 5, padding: 2}
  - {name: blocks.3.0, block: inverted, wide: 240, squeezed: 10, width: 80, kernel: 3, padding: 1, stride: 2}
  - {name: [blocks.3.1, blocks.3.2], block: residual, wide: 480, squeezed: 20, width: 80, kernel: 3, padding: 1}
  - {name: blocks.4.0, block: inverted, wide: 480, squeezed: 20, width: 112, kernel: 5, padding: 2, stride: 1}
  - {name: [blocks.4.1, blocks.4.2], block: residual, wide: 672, squeezed: 28, width: 112, kernel: 5, padding: 2}
  - {name: blocks.5.0, block: inverted, wide: 672, squeezed: 28, width: 192, kernel: 5, padding: 2, stride: 2}
  - {name: [blocks.5.1, blocks.5.2, blocks.5.3], block: residual, wide: 1152, squeezed: 48, width: 192, kernel: 5, padding: 2}
  - {name: blocks.6.0, block: inverted, wide: 1152, squeezed: 48, width: 320, kernel: 3, padding: 1, stride: 1}
  - {name: conv_head, op: conv, channels: 1280, kernel: 1}
  - {name: bn2, op: batch_norm}
  - {name: act2, op: silu}
  - {name: global_pool, op: average_pool}

blocks:
  separable:
    - {name: conv_dw, op: conv, channels: 32, groups: 32, kernel: 3, padding: 1}
    - {name: bn1, op: batch_norm}
    - {name: act1, op: silu}
    - {name: se, block: excite, squeezed: 8, wide: 32}
    - {name: conv_pw, op: conv, channels: 16, kernel: 1}
    - {name: bn2, op: batch_norm}
  inverted:
    - {name: conv_pw, op: conv, channels: $wide, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: act1, op: silu}
    - {name: conv_dw, op: conv, channels: $wide, groups: $wide, kernel: $kernel, stride: $stride, padding: $padding}
    - {name: bn2, op: batch_norm}
    - {name: act2, op: silu}
    - {name: se, block: excite, squeezed: $squeezed, wide: $wide}
    - {name: conv_pwl, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
  residual:
    - {name: conv_pw, op: conv, channels: $wide, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: act1, op: silu}
    - {name: conv_dw, op: conv, channels: $wide, groups: $wide, kernel: $kernel, padding: $padding}
    - {name: bn2, op: batch_norm}
    - {name: act2, op: silu}
    - {name: se, block: excite, squeezed: $squeezed, wide: $wide}
    - {name: conv_pwl, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
    - {name: add, op: add, from: [bn3, input]}
  excite:
    - {name: pool, op: average_pool}
    - {name: conv_reduce, op: conv, channels: $squeezed, kernel: 1, bias: true}
    - {name: act, op: silu}
    - {name: conv_expand, op: conv, channels: $wide, kernel: 1, bias: true}
    - {name: gate, op: sigmoid}
    - {name: product, op: multiply, from: [input, gate]}
