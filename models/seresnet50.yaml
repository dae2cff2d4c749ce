# timm's seresnet50: a ResNet-50 with squeeze-and-excite at the end of each branch.
layers:
  - {name: conv1, op: conv, channels: 64, kernel: 7, stride: 2, padding: 3}
  - {name: bn1, op: batch_norm}
  - {name: relu, op: relu}
  - {name: maxpool, op: max_pool, kernel: 3, stride: 2, padding: 1}
  - {name: layer1.0, block: widening, neck: 64, width: 256, squeezed: 16, stride: 1}
  - {name: [layer1.1, layer1.2], block: bottleneck, neck: 64, width: 256, squeezed: 16}
  - {name: layer2.0, block: widening, neck: 128, width: 512, squeezed: 32, stride: 2}
  - {name: [layer2.1, layer2.2, layer2.3], block: bottleneck, neck: 128, width: 512, squeezed: 32}
  - {name: layer3.0, block: widening, neck: 256, width: 1024, squeezed: 64, stride: 2}
  - {name: [layer3.1, layer3.2, layer3.3, layer3.4, layer3.5], block: bottleneck, neck: 256, width: 1024, squeezed: 64}
  - {name: layer4.0, block: widening, neck: 512, width: 2048, squeezed: 128, stride: 2}
  - {name: [layer4.1, layer4.2], block: bottleneck, neck: 512, width: 2048, squeezed: 128}
  - {name: avgpool, op: average_pool}

blocks:
  bottleneck:
    - {name: conv1, op: conv, channels: $neck, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: relu1, op: relu}
    - {name: conv2, op: conv, channels: $neck, kernel: 3, padding: 1}
    - {name: bn2, op: batch_norm}
    - {name: relu2, op: relu}
    - {name: conv3, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
    - {name: se, block: excite, squeezed: $squeezed, width: $width}
    - {name: add, op: add, from: [se, input]}
    - {name: relu3, op: relu}
  widening:
    - {name: conv1, op: conv, channels: $neck, kernel: 1}
    - {name: bn1, op: batch_norm}
    - {name: relu1, op: relu}
    - {name: conv2, op: conv, channels: $neck, kernel: 3, stride: $stride, padding: 1}
    - {name: bn2, op: batch_norm}
    - {name: relu2, op: relu}
    - {name: conv3, op: conv, channels: $width, kernel: 1}
    - {name: bn3, op: batch_norm}
    - {name: se, block: excite, squeezed: $squeezed, width: $width}
    - {name: downsample.0, op: conv, from: input, channels: $width, kernel: 1, stride: $stride}
    - {name: downsample.1, op: batch_norm}
    - {name: add, op: add, from: [se, downsample.1]}
    - {name: relu3, op: relu}
  excite:
    - {name: pool, op: average_pool}
    - {name: fc1, op: conv, channels: $squeezed, kernel: 1, bias: true}
    - {name: act, op: relu}
    - {name: fc2, op: conv, channels: $width, kernel: 1, bias: true}
    - {name: gate, op: sigmoid}
    - {name: product, op: multiply, from: [input, gate]}
