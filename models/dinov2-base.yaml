# timm's vit_base_patch14_dinov2.
init: normal
head: head
blocks_from: dinov2-small
layers:
  - {name: patch_embed.proj, op: patch_embedding, channels: 768, kernel: 14}
  - {name: cls_token, op: class_token}
  - {name: pos_embed, op: position_embedding}
  - name: [blocks.0, blocks.1, blocks.2, blocks.3, blocks.4, blocks.5, blocks.6, blocks.7, blocks.8, blocks.9, blocks.10]
    block: scaled
    width: 768
    qkv: 2304
    hidden: 3072
    heads: 12
  - {name: blocks.11, block: last_scaled, width: 768, qkv: 2304, hidden: 3072, heads: 12}
  - {name: norm, op: layer_norm, epsilon: 1e-6}
