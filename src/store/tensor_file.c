#include "store/tensor_file.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "store/safetensors.h"
#include "store/torch_archive.h"
#include "store/torch_legacy.h"

enum { SNIFFED_BYTES = 512, MAGIC_WITHIN_BYTES = 32, TAR_MAGIC_AT = 257 };

static bool starts_with(const char *bytes, const char *magic)
{
    return strncmp(bytes, magic, strlen(magic)) == 0;
}

/* Such a file starts with a pickle of this number, in any protocol from 2 on. */
static bool is_legacy_torch_file(const char *start)
{
    static const char magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    return start[0] == '\x80' && memmem(start, MAGIC_WITHIN_BYTES, magic, sizeof magic - 1);
}

/* torch.save once wrote a tar archive, whose first entry is its sys_info or an extended header for that. */
static bool refuse_tar(const fsl_tensor_file *file, const char *start, fsl_error *err)
{
    if (!starts_with(start, "sys_info") && !starts_with(start, "././@PaxHeader"))
        return fsl_reject(err, "it is a tar archive; unpack it, and give the weight file inside");
    return fsl_reject(
        err,
        "it is in the tar format of PyTorch's first versions, which PyTorch reads only by running code in "
        "it; if you trust "
        "it, convert it with: python -c \"import sys, torch; torch.save(torch.load(sys.argv[1], "
        "'cpu', weights_only=False), 'converted.pth')\" '%s'",
        file->path);
}

static bool read_contents(fsl_tensor_file *file, int descriptor, fsl_error *err)
{
    struct stat info;
    char start[SNIFFED_BYTES + 1] = {0};
    if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode))
        return fsl_reject(err, "it is not a plain file; give a .safetensors, .pth or .pt file");
    if (pread(descriptor, start, SNIFFED_BYTES, 0) < 0)
        return fsl_fail(err, "cannot read it (%s); check the disk", strerror(errno));
    if (starts_with(start, "PK\3\4")) return fsl_torch_archive_read(file, err);
    if (start[sizeof(uint64_t)] == '{')
        return fsl_safetensors_read(file, descriptor, (size_t)info.st_size, err);
    if (is_legacy_torch_file(start))
        return fsl_torch_legacy_read(file, descriptor, (size_t)info.st_size, err);
    if (starts_with(start + TAR_MAGIC_AT, "ustar")) return refuse_tar(file, start, err);
    if (starts_with(start, "\x1f\x8b"))
        return fsl_reject(err, "it is compressed with gzip; unpack it, and give the weight file inside");
    if (starts_with(start, "version https://git-lfs"))
        return fsl_reject(err, "it is a Git LFS pointer, not the weights; fetch them with 'git lfs pull'");
    return fsl_reject(err, "it is %s; give a safetensors file, or a .pth or .pt file from torch.save",
                      info.st_size ? "not a weight file" : "empty");
}

bool fsl_tensor_file_open(fsl_tensor_file **out, const char *path, fsl_error *err)
{
    *out = NULL;
    /* Without O_NONBLOCK, a named pipe would hang here. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fsl_reject(err, "%s: cannot open it (%s); check the path", path, strerror(errno));
    fsl_tensor_file *file = fsl_calloc(1, sizeof *file, err);
    if (file) file->path = fsl_strdup(path, err);
    bool ok = file && file->path && read_contents(file, descriptor, err) &&
              fsl_stored_tensors_sort(&file->tensors, err);
    close(descriptor);
    if (!ok) {
        fsl_tensor_file_close(file);
        return fsl_context(err, "%s", path);
    }
    *out = file;
    return true;
}

void fsl_tensor_file_close(fsl_tensor_file *file)
{
    if (!file) return;
    if (file->source) file->source->close(file->source);
    json_decref(file->metadata);
    fsl_stored_tensors_release(&file->tensors);
    free(file->path);
    free(file);
}

typedef struct {
    const char *prefix, *name;
} split_name;

static int compare_split_name(const void *key, const void *item)
{
    const split_name *wanted = key;
    const char *name = ((const fsl_stored_tensor *)item)->name;
    size_t length = strlen(wanted->prefix);
    int order = strncmp(wanted->prefix, name, length);
    return order ? order : strcmp(wanted->name, name + length);
}

const fsl_stored_tensor *fsl_tensor_file_find(const fsl_tensor_file *file, const char *prefix,
                                              const char *name)
{
    if (!file->tensors.count) return NULL;
    return bsearch(&(split_name){prefix, name}, file->tensors.items, file->tensors.count,
                   sizeof *file->tensors.items, compare_split_name);
}

const char *fsl_tensor_file_metadata(const fsl_tensor_file *file, const char *key)
{
    return json_string_value(json_object_get(file->metadata, key));
}

bool fsl_tensor_file_read(fsl_tensor_file *file, float *to, const fsl_stored_tensor *tensor, fsl_error *err)
{
    return fsl_stored_read(to, tensor, file->source, err) ||
           fsl_context(err, "%s: '%s'", file->path, tensor->name);
}
