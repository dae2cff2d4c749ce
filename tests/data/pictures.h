/* Images for the tests of src/data. */
#ifndef FSL_TESTS_DATA_PICTURES_H
#define FSL_TESTS_DATA_PICTURES_H

#include "data/loader.h"

/* fixtures/ has this card in every format; make_fixtures.py writes it. */
enum { CARD_SQUARE = 16, CARD_HEIGHT = 2 * CARD_SQUARE, CARD_WIDTH = 3 * CARD_SQUARE };

/* Reads one file through a loader. A file that it reports makes this false. */
bool picture_load(uint8_t *pixels, const char *path, fsl_transform transform, fsl_error *err);

/* A BMP of noise, which `number` chooses. */
void picture_write(const char *path, int height, int width, unsigned number);

/* folder/class<c>/<i>.bmp, each of them different. */
void picture_write_classes(const char *folder, int classes, int images);

/* Fails the test unless the source opens. */
fsl_dataset *picture_set(const char *source);

#endif
