# torchvision's and timm's wide_resnet50_2: a ResNet-50 whose necks are twice as wide.
blocks_from: resnet50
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
