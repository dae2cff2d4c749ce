# Fine-tunes DINOv2-small on your own photos, one folder a class. First: models/fetch.sh dinov2-small
#   fsltrain --config configs/photos-dinov2.yaml --set data.train=photos --set output=runs/photos
# It takes two classes or a thousand, and as few as two photos a class. docs/inference.md has its accuracy.
precision: fastest
model:
  name: dinov2-small
  weights: models/dinov2-small.safetensors
  head: proto
  distance: cosine
  scale: 12
  # The last four of the twelve blocks learn.
  freeze: [patch_embed, cls_token, pos_embed,
           blocks.0, blocks.1, blocks.2, blocks.3, blocks.4, blocks.5, blocks.6, blocks.7]
data:
  holdout: 0.2 # of each class, to test on; none if data.test is stated, or from a class of fewer than five
  image_size: 224
  resize: crop
  margin: 1.143 # 256 pixels, then the centre 224
  draft: true # a phone's photos are decoded at a fraction of their size
  augment: [crop, flip] # no jitter, since colour often tells one product from another
  crop_area: [0.3, 1]
episode:
  shots: 1
  images: 48 # 24 classes with one query each, or fewer classes with more queries
train:
  steps: 40
  optimizer: adamw
  lr: 0.00005
  weight_decay: 0
  schedule: cosine
  warmup: 4
  blend: 0.3 # ends part of the way back at DINOv2's weights, in case the photos taught it something wrong
eval:
  method: whitened
memory:
  plan: fast # no product is computed twice
  cache: 256 MiB
