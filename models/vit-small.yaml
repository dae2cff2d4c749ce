# timm's vit_small_patch16_224, at any size that 16 divides. Its features are the class token's.
init: normal
head: head
layers:
  - {name: patch_embed.proj, op: patch_embedding, channels: 384, kernel: 16}
  - {name: cls_token, op: class_token}
  - {name: pos_embed, op: position_embedding}
  - name: [blocks.0, blocks.1, blocks.2, blocks.3, blocks.4, blocks.5, blocks.6, blocks.7, blocks.8, blocks.9, blocks.10]
    block: encoder
    width: 384
    qkv: 1152
    hidden: 1536
    heads: 6
  - {name: blocks.11, block: last_encoder, width: 384, qkv: 1152, hidden: 1536, heads: 6}
  - {name: norm, op: layer_norm, epsilon: 1e-6}

blocks:
  encoder:
    - {name: norm1, op: layer_norm, epsilon: 1e-6}
    - {name: attn.qkv, op: linear, channels: $qkv}
    - {name: attn.heads, op: attention, heads: $heads}
    - {name: attn.proj, op: linear, channels: $width}
    - {name: add1, op: add, from: [attn, input]}
    - {name: norm2, op: layer_norm, epsilon: 1e-6}
    - {name: mlp.fc1, op: linear, channels: $hidden}
    - {name: mlp.act, op: gelu}
    - {name: mlp.fc2, op: linear, channels: $width}
    - {name: add2, op: add, from: [mlp, add1]}
  # Only the class token is read in the end, so the others are dropped once it has attended to them.
  last_encoder:
    - {name: token, op: first_token}
    - {name: norm1, op: layer_norm, from: input, epsilon: 1e-6}
    - {name: attn.qkv, op: linear, channels: $qkv}
    - {name: attn.heads, op: attention, heads: $heads}
    - {name: attn.token, op: first_token}
    - {name: attn.proj, op: linear, channels: $width}
    - {name: add1, op: add, from: [attn, token]}
    - {name: norm2, op: layer_norm, epsilon: 1e-6}
    - {name: mlp.fc1, op: linear, channels: $hidden}
    - {name: mlp.act, op: gelu}
    - {name: mlp.fc2, op: linear, channels: $width}
    - {name: add2, op: add, from: [mlp, add1]}
