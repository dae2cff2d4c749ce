# EasyFSL's ResNet-18, made for small images. Its stem has stride 1 and no pool, so every stage has
# 16 times the pixels of resnet18's, and takes that much more memory and time.
blocks_from: resnet18
layers:
  - {name: conv1, op: conv, channels: 64, kernel: 3, padding: 1}
  - {name: bn1, op: batch_norm}
  - {name: relu, op: relu}
  - {name: [layer1.0, layer1.1], block: basic, width: 64}
  - {name: layer2.0, block: halving, width: 128}
  - {name: layer2.1, block: basic, width: 128}
  - {name: layer3.0, block: halving, width: 256}
  - {name: layer3.1, block: basic, width: 256}
  - {name: layer4.0, block: halving, width: 512}
  - {name: layer4.1, block: basic, width: 512}
  - {name: avgpool, op: average_pool}
