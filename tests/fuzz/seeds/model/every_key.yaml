init: uniform
blocks_from: resnet18
blocks:
  pair: [{name: [a, b], block: basic, width: $size}]
layers:
  - &stem {name: stem, op: conv, channels: 8, kernel: 3, stride: 2, padding: 1, bias: true}
  - {<<: *stem, name: again}
  - {name: body, block: pair, size: 8}
  - {name: skip, op: add, from: [again, body]}
  - {name: norm, op: batch_norm}
  - {name: leak, op: relu, slope: 0.1}
  - {name: pool, op: max_pool, kernel: 2}
  - {name: mean, op: average_pool}
  - {name: out, op: flatten}
