# ResNet-18 with a prototypical head on generated characters. It needs no download.
# It is validated and tested on characters that training never saw.
model:
  name: resnet18
  head: proto
data:
  train: glyphs
  image_size: 32
  channels: 1
episode:
  ways: 10
  shots: 2
  queries: 4
train:
  steps: 200
  optimizer: adam
  lr: 0.001
  schedule: cosine
eval:
  every: 100
  episodes: 500
  ways: 5
  shots: 1
