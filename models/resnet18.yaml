# torchvision's and timm's ResNet-18. The stem shrinks each side fourfold before the first block.
layers:
  - {name: conv1, op: conv, channels: 64, kernel: 7, stride: 2, padding: 3}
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
  basic:
    - {name: conv1, op: conv, channels: $width, kernel: 3, padding: 1}
    - {name: bn1, op: batch_norm}
    - {name: relu1, op: relu}
    - {name: conv2, op: conv, channels: $width, kernel: 3, padding: 1}
    - {name: bn2, op: batch_norm}
    - {name: add, op: add, from: [bn2, input]}
    - {name: relu2, op: relu}
  halving:
    - {name: conv1, op: conv, channels: $width, kernel: 3, stride: 2, padding: 1}
    - {name: bn1, op: batch_norm}
    - {name: relu1, op: relu}
    - {name: conv2, op: conv, channels: $width, kernel: 3, padding: 1}
    - {name: bn2, op: batch_norm}
    - {name: downsample.0, op: conv, from: input, channels: $width, kernel: 1, stride: 2}
    - {name: downsample.1, op: batch_norm}
    - {name: add, op: add, from: [bn2, downsample.1]}
    - {name: relu2, op: relu}
