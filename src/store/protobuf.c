#include "store/protobuf.h"

#include <assert.h>
#include <string.h>

enum { VARINT = 0, FIXED64 = 1, LENGTH_DELIMITED = 2, FIXED32 = 5 };

static void add_bytes(fsl_message *message, const void *bytes, size_t size)
{
    assert(!message->owed && size <= sizeof message->bytes - message->size);
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

/* Seven bits a byte, the lowest first. The top bit says that more follow. */
static void add_varint(fsl_message *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        add_bytes(message, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    add_bytes(message, &(uint8_t){(uint8_t)value}, 1);
}

static void add_tag(fsl_message *message, int field, int wire_type)
{
    add_varint(message, (uint64_t)field << 3 | wire_type);
}

static void add_length(fsl_message *message, int field, size_t bytes)
{
    add_tag(message, field, LENGTH_DELIMITED);
    add_varint(message, bytes);
}

void fsl_message_integer(fsl_message *message, int field, int64_t value)
{
    add_tag(message, field, VARINT);
    add_varint(message, (uint64_t)value);
}

void fsl_message_float(fsl_message *message, int field, float value)
{
    add_tag(message, field, FIXED32);
    add_bytes(message, &value, sizeof value);
}

void fsl_message_double(fsl_message *message, int field, double value)
{
    add_tag(message, field, FIXED64);
    add_bytes(message, &value, sizeof value);
}

void fsl_message_text(fsl_message *message, int field, const char *text)
{
    add_length(message, field, strlen(text));
    add_bytes(message, text, strlen(text));
}

void fsl_message_nest(fsl_message *outer, int field, const fsl_message *inner)
{
    add_length(outer, field, inner->size + inner->owed);
    add_bytes(outer, inner->bytes, inner->size);
    outer->owed = inner->owed;
}

void fsl_message_open(fsl_message *message, int field, size_t bytes)
{
    add_length(message, field, bytes);
    message->owed = bytes;
}
