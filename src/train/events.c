#include "train/events.h"

#include "store/protobuf.h"

/* The fields' numbers in TensorFlow's event.proto and summary.proto. */
enum { EVENT_WALL_TIME = 1, EVENT_STEP = 2, EVENT_FILE_VERSION = 3, EVENT_SUMMARY = 5 };
enum { SUMMARY_VALUE = 1, VALUE_TAG = 1, VALUE_SIMPLE = 2 };

/* Castagnoli's CRC-32, which is not zlib's, then rotated and offset as TFRecord has it. */
static uint32_t masked_checksum(const void *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78U : 0);
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8U;
}

static void write_checked(FILE *stream, const void *bytes, size_t size)
{
    uint32_t checksum = masked_checksum(bytes, size);
    fwrite(bytes, 1, size, stream);
    fwrite(&checksum, sizeof checksum, 1, stream);
}

static void write_record(FILE *stream, const fsl_message *event)
{
    uint64_t length = event->size;
    write_checked(stream, &length, sizeof length);
    write_checked(stream, event->bytes, event->size);
}

void fsl_events_begin(FILE *stream, double time)
{
    fsl_message event = {0};
    fsl_message_double(&event, EVENT_WALL_TIME, time);
    fsl_message_text(&event, EVENT_FILE_VERSION, "brain.Event:2");
    write_record(stream, &event);
}

void fsl_events_add_scalar(FILE *stream, double time, int step, const char *tag, double value)
{
    fsl_message scalar = {0}, summary = {0}, event = {0};
    fsl_message_text(&scalar, VALUE_TAG, tag);
    fsl_message_float(&scalar, VALUE_SIMPLE, (float)value);
    fsl_message_nest(&summary, SUMMARY_VALUE, &scalar);
    fsl_message_double(&event, EVENT_WALL_TIME, time);
    fsl_message_integer(&event, EVENT_STEP, step);
    fsl_message_nest(&event, EVENT_SUMMARY, &summary);
    write_record(stream, &event);
}
