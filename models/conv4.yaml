# The four-block network of Snell et al. 2017, with the key names of that paper's code.
init: uniform
layers:
  - {name: [encoder.0, encoder.1, encoder.2, encoder.3], block: stage}
  - {name: encoder.4, op: flatten}

blocks:
  stage:
    - {name: "0", op: conv, channels: 64, kernel: 3, padding: 1, bias: true}
    - {name: "1", op: batch_norm}
    - {name: "2", op: relu}
    - {name: "3", op: max_pool, kernel: 2}
