/* Generated characters that look handwritten, so that one can train with nothing downloaded. */
#ifndef FSL_DATA_GLYPHS_H
#define FSL_DATA_GLYPHS_H

#include "data/image/picture.h"

/* A drawing's number is its character's times this, plus its own. */
enum { FSL_GLYPH_DRAWINGS = 100 };

/* The same number always gives the same drawing. `picture` has one channel. */
void fsl_glyph_draw(fsl_picture picture, uint32_t number);

#endif
