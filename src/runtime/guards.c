#include "runtime/guards.h"

#include "base/numbers.h"

/* GCC defines the macro, and Clang has the feature. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
enum { SANITIZED = 1 };
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
enum { SANITIZED = 0 };
#endif

enum { NAN_BYTE = 0xff };

bool fsl_guards_by_default(void)
{
    return SANITIZED;
}

static void revive(const fsl_arena *arena, char *bytes, size_t count)
{
    if (arena->backend->host_memory) ASAN_UNPOISON_MEMORY_REGION(bytes, count);
}

static bool bury(const fsl_arena *arena, char *bytes, size_t count, fsl_error *err)
{
    revive(arena, bytes, count);
    if (count && !arena->backend->fill(arena->backend, bytes, NAN_BYTE, count, err)) return false;
    if (arena->backend->host_memory) ASAN_POISON_MEMORY_REGION(bytes, count);
    return true;
}

/* The lowest value that is stored at the boundary, at or above `offset`; or NULL. */
static const fsl_span *next_stored(const fsl_program *program, int boundary, size_t offset)
{
    const fsl_span *next = NULL;
    for (const fsl_span *b = program->shelf; b < program->shelf + program->shelf_count; b++)
        if (b->first <= boundary && boundary <= b->last && b->offset >= offset &&
            (!next || b->offset < next->offset))
            next = b;
    return next;
}

/* A range of the shelf, for the whole batch, is `count` pieces of the arena. */
typedef struct {
    char *first;
    size_t bytes, stride;
    int count;
} pieces;

static pieces pieces_of(const fsl_arena *arena, const fsl_program *program, size_t offset, size_t bytes)
{
    int images = arena->plan->share.images;
    if (program->layout == FSL_SHELF_BY_IMAGE)
        return (pieces){fsl_arena_shelf(arena) + offset, bytes, program->shelf_bytes, images};
    return (pieces){fsl_arena_shelf(arena) + images * offset, images * bytes, 0, 1};
}

static bool bury_shelf_gaps(const fsl_arena *arena, const fsl_program *program, int boundary, fsl_error *err)
{
    for (size_t offset = 0; offset < program->shelf_bytes;) {
        const fsl_span *next = next_stored(program, boundary, offset);
        size_t end = next ? next->offset : program->shelf_bytes;
        pieces gap = pieces_of(arena, program, offset, end - offset);
        for (int i = 0; i < gap.count; i++)
            if (!bury(arena, gap.first + i * gap.stride, gap.bytes, err)) return false;
        offset = next ? end + next->bytes : end;
    }
    return true;
}

bool fsl_guards_begin_pass(const fsl_arena *arena, const fsl_program *program, int pass, fsl_error *err)
{
    if (!arena->guarded) return true;
    if (!bury_shelf_gaps(arena, program, pass - 1, err)) return false;
    for (const fsl_span *b = program->shelf; b < program->shelf + program->shelf_count; b++) {
        pieces value = pieces_of(arena, program, b->offset, b->bytes);
        for (int i = 0; b->first == pass && i < value.count; i++)
            revive(arena, value.first + i * value.stride, value.bytes);
    }
    return pass > 0 || bury(arena, fsl_arena_scratch(arena, program), program->scratch_bytes, err);
}

void fsl_guards_open(const fsl_arena *arena, const fsl_program *program, const fsl_pass *pass,
                     int instruction)
{
    for (int i = 0; arena->guarded && i < pass->buffer_count; i++)
        if (pass->buffers[i].first == instruction)
            revive(arena, fsl_arena_scratch(arena, program) + pass->buffers[i].offset,
                   pass->buffers[i].bytes);
}

bool fsl_guards_close(const fsl_arena *arena, const fsl_program *program, const fsl_pass *pass,
                      int instruction, bool more_chunks, fsl_error *err)
{
    for (int i = 0; arena->guarded && i < pass->buffer_count; i++) {
        const fsl_span *buffer = &pass->buffers[i];
        bool serves_next_chunk = more_chunks && buffer->first < pass->body_begin;
        if (buffer->last == instruction && !serves_next_chunk &&
            !bury(arena, fsl_arena_scratch(arena, program) + buffer->offset, buffer->bytes, err))
            return false;
    }
    return true;
}

void fsl_guards_lift(const fsl_arena *arena)
{
    revive(arena, arena->bytes, arena->plan->peak_bytes);
}
