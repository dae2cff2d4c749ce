# timm's convnext_tiny, with no stochastic depth.
init: normal
head: head.fc
layers:
  - {name: stem.0, op: conv, channels: 96, kernel: 4, stride: 4, bias: true}
  - {name: stem.1, op: layer_norm, epsilon: 1e-6}
  - {name: stages.0.blocks, block: three, width: 96, hidden: 384}
  - {name: stages.1.downsample, block: halving, width: 192}
  - {name: stages.1.blocks, block: three, width: 192, hidden: 768}
  - {name: stages.2.downsample, block: halving, width: 384}
  - {name: stages.2.blocks, block: nine, width: 384, hidden: 1536}
  - {name: stages.3.downsample, block: halving, width: 768}
  - {name: stages.3.blocks, block: three, width: 768, hidden: 3072}
  - {name: head.global_pool, op: average_pool}
  - {name: head.norm, op: layer_norm, epsilon: 1e-6}

blocks:
  halving:
    - {name: 0, op: layer_norm, epsilon: 1e-6}
    - {name: 1, op: conv, channels: $width, kernel: 2, stride: 2, bias: true}
  three:
    - {name: [0, 1, 2], block: convnext, width: $width, hidden: $hidden}
  nine:
    - {name: [0, 1, 2, 3, 4, 5, 6, 7, 8], block: convnext, width: $width, hidden: $hidden}
  convnext:
    - {name: conv_dw, op: conv, channels: $width, groups: $width, kernel: 7, padding: 3, bias: true}
    - {name: norm, op: layer_norm, epsilon: 1e-6}
    - {name: mlp.fc1, op: linear, channels: $hidden}
    - {name: mlp.act, op: gelu}
    - {name: mlp.fc2, op: linear, channels: $width}
    - {name: gamma, op: scale, start: 1e-6}
    - {name: add, op: add, from: [gamma, input]}
