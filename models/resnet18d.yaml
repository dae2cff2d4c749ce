# timm's resnet18d: a ResNet-18 with three small convolutions for a stem, and shortcuts that average before they halve.
blocks_from: resnet18
layers:
  - {name: conv1.0, op: conv, channels: 32, kernel: 3, stride: 2, padding: 1}
  - {name: conv1.1, op: batch_norm}
  - {name: conv1.2, op: relu}
  - {name: conv1.3, op: conv, channels: 32, kernel: 3, padding: 1}
  - {name: conv1.4, op: batch_norm}
  - {name: conv1.5, op: relu}
  - {name: conv1.6, op: conv, channels: 64, kernel: 3, padding: 1}
  - {name: bn1, op: batch_norm}
  - {name: relu, op: relu}
  - {name: maxpool, op: max_pool, kernel: 3, stride: 2, padding: 1}
  - {name: [layer1.0, layer1.1], block: basic, width: 64}
  - {name: layer2.0, block: halving, width: 128}
  - {name: layer2.1, block: basic, width: 128}
  - {name: layer3.0, block: halving, width: 256}
  - {name: layer3.1, block: basic, width: 256}
  - {name: layer4.0, block: halving, width: 512}
  - {name: layer4.1, block: basic, width: 512}
  - {name: avgpool, op: average_pool}

blocks:
  halving:
    - {name: conv1, op: conv, channels: $width, kernel: 3, stride: 2, padding: 1}
    - {name: bn1, op: batch_norm}
    - {name: relu1, op: relu}
    - {name: conv2, op: conv, channels: $width, kernel: 3, padding: 1}
    - {name: bn2, op: batch_norm}
    - {name: downsample.0, op: average_pool, from: input, kernel: 2, ceil_mode: true}
    - {name: downsample.1, op: conv, channels: $width, kernel: 1}
    - {name: downsample.2, op: batch_norm}
    - {name: add, op: add, from: [bn2, downsample.2]}
    - {name: relu2, op: relu}
