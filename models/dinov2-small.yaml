# timm's vit_small_patch14_dinov2: a ViT with patches of 14 pixels, and a scale at the end of each branch.
init: normal
head: head
layers:
  - {name: patch_embed.proj, op: patch_embedding, channels: 384, kernel: 14}
  - {name: cls_token, op: class_token}
  - {name: pos_embed, op: position_embedding}
  - name: [blocks.0, blocks.1, blocks.2, blocks.3, blocks.4, blocks.5, blocks.6, blocks.7, blocks.8, blocks.9, blocks.10]
    block: scaled
    width: 384
    qkv: 1152
    hidden: 1536
    heads: 6
  - {name: blocks.11, block: last_scaled, width: 384, qkv: 1152, hidden: 1536, heads: 6}
  - {name: norm, op: layer_norm, epsilon: 1e-6}

blocks:
  scaled:
    - {name: norm1, op: layer_norm, epsilon: 1e-6}
    - {name: attn.qkv, op: linear, channels: $qkv}
    - {name: attn.heads, op: attention, heads: $heads}
    - {name: attn.proj, op: linear, channels: $width}
    - {name: ls1.gamma, op: scale, start: 1e-5}
    - {name: add1, op: add, from: [ls1, input]}
    - {name: norm2, op: layer_norm, epsilon: 1e-6}
    - {name: mlp.fc1, op: linear, channels: $hidden}
    - {name: mlp.act, op: gelu}
    - {name: mlp.fc2, op: linear, channels: $width}
    - {name: ls2.gamma, op: scale, start: 1e-5}
    - {name: add2, op: add, from: [ls2, add1]}
  # Only the class token is read in the end, so the others are dropped once it has attended to them.
  last_scaled:
    - {name: token, op: first_token}
    - {name: norm1, op: layer_norm, from: input, epsilon: 1e-6}
    - {name: attn.qkv, op: linear, channels: $qkv}
    - {name: attn.heads, op: attention, heads: $heads}
    - {name: attn.token, op: first_token}
    - {name: attn.proj, op: linear, channels: $width}
    - {name: ls1.gamma, op: scale, start: 1e-5}
    - {name: add1, op: add, from: [ls1, token]}
    - {name: norm2, op: layer_norm, epsilon: 1e-6}
    - {name: mlp.fc1, op: linear, channels: $hidden}
    - {name: mlp.act, op: gelu}
    - {name: mlp.fc2, op: linear, channels: $width}
    - {name: ls2.gamma, op: scale, start: 1e-5}
    - {name: add2, op: add, from: [ls2, add1]}
