# Fine-tunes ImageNet's ResNet-18 on your own photos, one folder a class. First: models/fetch.sh resnet18-tv
#   fsltrain --config configs/photos.yaml --set data.train=photos --set output=runs/photos
# It takes two classes or a thousand, and as few as two photos a class. docs/inference.md has its accuracy.
model:
  name: resnet18
  weights: models/resnet18-tv.safetensors
  head: proto
  distance: cosine
  scale: 12
  freeze_bn: true # a few photos give poorer statistics than ImageNet's
  freeze: [conv1, bn1, layer1, layer2]
data:
  holdout: 0.2 # of each class, to test on; none if data.test is stated, or from a class of fewer than five
  image_size: 224
  resize: crop
  margin: 1.143 # 256 pixels, then the centre 224
  draft: true # a phone's photos are decoded at a fraction of their size
  augment: [crop, flip] # no jitter, since colour often tells one product from another
  crop_area: [0.15, 1]
episode:
  shots: 1
  images: 64 # 32 classes with one query each, or fewer classes with more queries
train:
  steps: 100
  optimizer: adamw
  lr: 0.0002
  schedule: cosine
  warmup: 10
  blend: 0.7 # ends most of the way back at ImageNet's weights, which know more than a few photos can teach
eval:
  method: whitened
  flip: true
memory:
  plan: fast # no convolution is computed twice
  cache: 256 MiB
