# torchvision's and timm's ResNet-34: resnet18 with 3, 4, 6 and 3 blocks.
blocks_from: resnet18
layers:
  - {name: conv1, op: conv, channels: 64, kernel: 7, stride: 2, padding: 3}
  - {name: bn1, op: batch_norm}
  - {name: relu, op: relu}
  - {name: maxpool, op: max_pool, kernel: 3, stride: 2, padding: 1}
  - {name: [layer1.0, layer1.1, layer1.2], block: basic, width: 64}
  - {name: layer2.0, block: halving, width: 128}
  - {name: [layer2.1, layer2.2, layer2.3], block: basic, width: 128}
  - {name: layer3.0, block: halving, width: 256}
  - {name: [layer3.1, layer3.2, layer3.3, layer3.4, layer3.5], block: basic, width: 256}
  - {name: layer4.0, block: halving, width: 512}
  - {name: [layer4.1, layer4.2], block: basic, width: 512}
  - {name: avgpool, op: average_pool}
