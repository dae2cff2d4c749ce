# A benchmark on random images: torchvision's ResNet-18 at 224 px.
model:
  name: resnet18
  head: linear
data:
  train: random
  classes: 100
  image_size: 224
train:
  batch_size: 64
  steps: 5
  optimizer: sgd
