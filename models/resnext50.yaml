# torchvision's and timm's resnext50_32x4d: a wide ResNet-50 whose 3x3 convolutions have 32 groups.
layers:
  - {name: conv1, op: conv, channels: 64, kernel: 7, stride: 2, padding: 3}
  - {name: bn1, op: batch_norm}
  - {name: relu, op: relu}
  - {name: maxpool, op: max_pool, kernel: 3, stride: 2, padding: 1}
  - {name: layer1.0, block: widening, neck: 128, width: 256, stride: 1}
  - {name: [layer1.1, layer1.2], block: bottleneck, neck: 128, width: 256}
  - {name: layer2.0, block: widening, neck: 256, width: 512, stride: 2}
  - {name: [layer2.1, layer2.2, layer2.3], block: bottleneck, neck: 256, width: 512}
  - {name: layer3.0, block: widening, neck: 512, width: 1024, stride: 2}
  - {name: [layer3.1, layer3.2, layer3.3, layer3.4, layer3.5], block: bottleneck, neck: 512, width: 1024}
  - {name: layer4.0, block: widening, neck: 1024, width: 2048, stride: 2}
  - {name: [layer4.1, layer4.2], block: bottleneck, neck: 1024, width: 2048}
  - {name: avgpool, op: average_pool}

blocks:
  bottleneck:
    - {name: conv1, op: conv, channels: $neck, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: relu1, op: relu}
    - {name: conv2, op: conv, channels: $neck, groups: 32, kernel: 3, padding: 1}
    - {name: bn2, op: batch_norm}
    - {name: relu2, op: relu}
    - {name: conv3, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
    - {name: add, op: add, from: [bn3, input]}
    - {name: relu3, op: relu}
  widening:
    - {name: conv1, op: conv, channels: $neck, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: relu1, op: relu}
    - {name: conv2, op: conv, channels: $neck, groups: 32, kernel: 3, stride: $stride, padding: 1}
    - {name: bn2, op: batch_norm}
    - {name: relu2, op: relu}
    - {name: conv3, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
    - {name: downsample.0, op: conv, from: input, channels: $width, kernel: 1, stride: $stride}
    - {name: downsample.1, op: batch_norm}
    - {name: add, op: add, from: [bn3, downsample.1]}
    - {name: relu3, op: relu}
