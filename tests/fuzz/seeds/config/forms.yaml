seed: 1_000
device: "CUDA:1"
tf32: No
episode: &shape {ways: 2, shots: 1e0}
eval:
  <<: *shape
data.root: [~/a, 'b\c', "é\t"]
data: {image_size: [20, 30], mean: .5, train: glyphs, val: ~}
train: {schedule: step, milestones: [3, 7], lr: 1e-5}
memory: {budget: 8 GB, plan: min}
