# A benchmark on random images: EasyFSL's ResNet-18, whose stem keeps every pixel, at 224 px.
model:
  name: resnet18-fsl
  head: linear
data:
  train: random
  classes: 100
  image_size: 224
train:
  batch_size: 6
  steps: 5
  optimizer: sgd
