# A benchmark on random images: EasyFSL's ResNet-18 on a 5-way 5-shot episode at 84 px.
model:
  name: resnet18-fsl
  head: proto
data:
  train: random
  classes: 100
  image_size: 84
episode:
  ways: 5
  shots: 5
  queries: 10
train:
  steps: 5
  optimizer: sgd
