/* The little of Protocol Buffers' wire format that ONNX and TensorBoard's events take. A message here is
 * small; a long field is only opened, and its bytes follow the message in the file. */
#ifndef FSL_STORE_PROTOBUF_H
#define FSL_STORE_PROTOBUF_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t bytes[2048];
    size_t size;
    size_t owed; /* bytes of the last field that are to follow; no other field can be added */
} fsl_message;

void fsl_message_integer(fsl_message *message, int field, int64_t value);
void fsl_message_float(fsl_message *message, int field, float value);
void fsl_message_double(fsl_message *message, int field, double value);
void fsl_message_text(fsl_message *message, int field, const char *text);

/* `outer` then owes what `inner` does. */
void fsl_message_nest(fsl_message *outer, int field, const fsl_message *inner);

void fsl_message_open(fsl_message *message, int field, size_t bytes);

#endif
