# The ResNet-12 of the few-shot papers, with the key names of EasyFSL's feat_resnet12.
layers:
  - {name: layer1.0, block: stage, width: 64}
  - {name: layer2.0, block: stage, width: 160}
  - {name: layer3.0, block: stage, width: 320}
  - {name: layer4.0, block: stage, width: 640}
  - {name: avgpool, op: average_pool}

blocks:
  stage:
    - {name: conv1, op: conv, channels: $width, kernel: 3, padding: 1}
    - {name: bn1, op: batch_norm}
    - {name: relu1, op: relu, slope: 0.1}
    - {name: conv2, op: conv, channels: $width, kernel: 3, padding: 1}
    - {name: bn2, op: batch_norm}
    - {name: relu2, op: relu, slope: 0.1}
    - {name: conv3, op: conv, channels: $width, kernel: 3, padding: 1}
    - {name: bn3, op: batch_norm}
    - {name: downsample.0, op: conv, from: input, channels: $width, kernel: 1}
    - {name: downsample.1, op: batch_norm}
    - {name: add, op: add, from: [bn3, downsample.1]}
    - {name: relu3, op: relu, slope: 0.1}
    - {name: maxpool, op: max_pool, kernel: 2}
