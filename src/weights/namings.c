#include "weights/namings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

FSL_PRINTF(2) static bool spelt(fsl_spelling *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->parts[0], sizeof out->parts[0], format, arguments);
    va_end(arguments);
    out->count = 1;
    return true;
}

/* Moves *text past `word`, if it starts with it. */
static bool skip(const char **text, const char *word)
{
    bool found = strncmp(*text, word, strlen(word)) == 0;
    if (found) *text += strlen(word);
    return found;
}

/* The same for a word, a digit from 1 and a dot, such as "layer3.". It gives the digit, or else 0. */
static int skip_numbered(const char **text, const char *word)
{
    const char *rest = *text;
    if (!skip(&rest, word) || rest[0] < '1' || rest[0] > '9' || rest[1] != '.') return 0;
    *text = rest + 2;
    return rest[0] - '0';
}

static bool as_it_is(fsl_spelling *out, const char *name)
{
    return spelt(out, "%s", name);
}

/* nn.Sequential(*resnet.children()) numbers conv1, bn1, relu, maxpool and the stages from 0. */
static bool in_a_sequential(fsl_spelling *out, const char *name)
{
    enum { MAXPOOL = 3 };
    if (skip(&name, "conv1.")) return spelt(out, "0.%s", name);
    if (skip(&name, "bn1.")) return spelt(out, "1.%s", name);
    int stage = skip_numbered(&name, "layer");
    return stage && spelt(out, "%d.%s", MAXPOOL + stage, name);
}

/* The ResNetModel of Hugging Face's Transformers. */
static bool in_transformers(fsl_spelling *out, const char *name)
{
    if (skip(&name, "conv1.")) return spelt(out, "embedder.embedder.convolution.%s", name);
    if (skip(&name, "bn1.")) return spelt(out, "embedder.embedder.normalization.%s", name);
    int stage = skip_numbered(&name, "layer");
    const char *inside = strchr(name, '.');
    if (!stage || !inside) return false;
    fsl_spelling block;
    spelt(&block, "encoder.stages.%d.layers.%.*s", stage - 1, (int)(inside++ - name), name);
    if (skip(&inside, "downsample.0."))
        return spelt(out, "%s.shortcut.convolution.%s", block.parts[0], inside);
    if (skip(&inside, "downsample.1."))
        return spelt(out, "%s.shortcut.normalization.%s", block.parts[0], inside);
    int number = skip_numbered(&inside, "conv");
    if (number) return spelt(out, "%s.layer.%d.convolution.%s", block.parts[0], number - 1, inside);
    number = skip_numbered(&inside, "bn");
    return number && spelt(out, "%s.layer.%d.normalization.%s", block.parts[0], number - 1, inside);
}

/* A ResNet-12's stage is one block, which some papers do not wrap in an nn.Sequential. */
static bool without_block_numbers(fsl_spelling *out, const char *name)
{
    int stage = skip_numbered(&name, "layer");
    return stage && skip(&name, "0.") && spelt(out, "layer%d.%s", stage, name);
}

/* Conv4's blocks lie in a module that each paper names for itself, and so count as under a prefix. */
static bool without_encoder(fsl_spelling *out, const char *name)
{
    return skip(&name, "encoder.") && spelt(out, "%s", name);
}

/* Moves *text past "blocks.7." and gives the number, or else -1. */
static int skip_block(const char **text)
{
    const char *rest = *text;
    if (!skip(&rest, "blocks.")) return -1;
    char *end;
    long number = strtol(rest, &end, 10);
    if (end == rest || *end != '.' || number < 0 || number > FSL_MAX_LAYERS) return -1;
    *text = end + 1;
    return (int)number;
}

/* Meta's training checkpoints of DINOv2 hold the twelve blocks in four chunks. */
static bool in_chunks(fsl_spelling *out, const char *name)
{
    enum { BLOCKS_IN_CHUNK = 3 };
    int block = skip_block(&name);
    if (block < 0) return spelt(out, "%s", name);
    return spelt(out, "blocks.%d.%d.%s", block / BLOCKS_IN_CHUNK, block, name);
}

/* What one of Transformers' models calls the parts of a block. */
typedef struct {
    const char *blocks, *norm1, *norm2, *qkv[FSL_MAX_PARTS], *proj, *fc1, *fc2;
} block_names;

#define ATTENTION_IN_FILES                                                                                   \
    {"attention.attention.query", "attention.attention.key", "attention.attention.value"},                   \
        "attention.output.dense"
#define ATTENTION_IN_MEMORY {"attention.q_proj", "attention.k_proj", "attention.v_proj"}, "attention.o_proj"

static bool in_block_of(fsl_spelling *out, const char *name, int block, const block_names *theirs)
{
    if (skip(&name, "attn.qkv.")) {
        for (out->count = 0; out->count < FSL_MAX_PARTS; out->count++)
            snprintf(out->parts[out->count], sizeof out->parts[0], "%s.%d.%s.%s", theirs->blocks, block,
                     theirs->qkv[out->count], name);
        return true;
    }
    int scale = skip_numbered(&name, "ls");
    if (scale) return spelt(out, "%s.%d.layer_scale%d.lambda1", theirs->blocks, block, scale);
    const char *const modules[][2] = {{"norm1.", theirs->norm1},
                                      {"norm2.", theirs->norm2},
                                      {"attn.proj.", theirs->proj},
                                      {"mlp.fc1.", theirs->fc1},
                                      {"mlp.fc2.", theirs->fc2}};
    for (size_t i = 0; i < FSL_COUNT(modules); i++)
        if (skip(&name, modules[i][0]))
            return spelt(out, "%s.%d.%s.%s", theirs->blocks, block, modules[i][1], name);
    return false;
}

static bool in_transformer_of(fsl_spelling *out, const char *name, const block_names *theirs)
{
    if (strcmp(name, "cls_token") == 0) return spelt(out, "embeddings.cls_token");
    if (strcmp(name, "pos_embed") == 0) return spelt(out, "embeddings.position_embeddings");
    if (skip(&name, "patch_embed.proj."))
        return spelt(out, "embeddings.patch_embeddings.projection.%s", name);
    if (skip(&name, "norm.")) return spelt(out, "layernorm.%s", name);
    int block = skip_block(&name);
    return block >= 0 && in_block_of(out, name, block, theirs);
}

/* save_pretrained still writes the names of Transformers 4, but since version 5 a state dict has others. */
static bool in_vit_model(fsl_spelling *out, const char *name)
{
    return in_transformer_of(out, name,
                             &(block_names){"encoder.layer", "layernorm_before", "layernorm_after",
                                            ATTENTION_IN_FILES, "intermediate.dense", "output.dense"});
}

static bool in_vit_state_dict(fsl_spelling *out, const char *name)
{
    return in_transformer_of(out, name,
                             &(block_names){"layers", "layernorm_before", "layernorm_after",
                                            ATTENTION_IN_MEMORY, "mlp.fc1", "mlp.fc2"});
}

static bool in_dinov2_model(fsl_spelling *out, const char *name)
{
    return in_transformer_of(
        out, name,
        &(block_names){"encoder.layer", "norm1", "norm2", ATTENTION_IN_FILES, "mlp.fc1", "mlp.fc2"});
}

static bool in_dinov2_state_dict(fsl_spelling *out, const char *name)
{
    return in_transformer_of(
        out, name,
        &(block_names){"encoder.layer", "norm1", "norm2", ATTENTION_IN_MEMORY, "mlp.fc1", "mlp.fc2"});
}

const fsl_naming *fsl_naming_at(size_t index)
{
    static const fsl_naming namings[] = {
        {as_it_is, "fc.", ""},
        {in_a_sequential, "fc.", ""},
        {in_transformers, "classifier.1.", ".convolution."},
        {without_block_numbers, "fc.", ""},
        {without_encoder, "fc.", ""},
        {in_chunks, "fc.", ""},
        {in_vit_model, "classifier.", ".patch_embeddings."},
        {in_vit_state_dict, "classifier.", ".patch_embeddings."},
        {in_dinov2_model, "classifier.", ".patch_embeddings."},
        {in_dinov2_state_dict, "classifier.", ".patch_embeddings."},
    };
    return index < FSL_COUNT(namings) ? &namings[index] : NULL;
}
