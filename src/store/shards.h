/* A checkpoint that lies in several files, as Hugging Face's libraries split large ones. */
#ifndef FSL_STORE_SHARDS_H
#define FSL_STORE_SHARDS_H

#include "store/tensor_file.h"

/* Whether the name is like model.safetensors.index.json. */
bool fsl_is_shard_index(const char *path);

/* Opens the files that an index names, which lie beside it, as one. The caller closes *out. */
bool fsl_shards_open(fsl_tensor_file **out, const char *index_path, fsl_error *err);

#endif
