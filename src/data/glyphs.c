/* A character is a few curved strokes. Each drawing of it wobbles, and differs in place, size, slant, pen and
 * paper. Those hide the character from raw pixels and random features, and a network soon learns them away.
 */
#include "data/glyphs.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "base/random.h"

enum { CONTROL_POINTS = 4, SEGMENTS = 10 };

typedef struct {
    float x, y;
} point;

/* From the character's square, -1 to 1, to pixels. */
typedef struct {
    point origin, x_axis, y_axis;
} placement;

static float between(fsl_random *random, double low, double high)
{
    return (float)fsl_random_uniform(random, low, high);
}

static point point_within(fsl_random *random, double reach)
{
    float x = between(random, -reach, reach);
    return (point){x, between(random, -reach, reach)};
}

static placement place_on(fsl_picture_shape shape, fsl_random *hand)
{
    float width = (float)shape.width;
    float height = (float)shape.height;
    float size = between(hand, 0.28, 0.42);
    float stretch = between(hand, 0.87, 1.15);
    float angle = between(hand, -0.25, 0.25);
    float slant = angle + between(hand, -0.2, 0.2);
    point shift = point_within(hand, 0.53 - size);
    return (placement){
        .origin = {(0.5F + shift.x) * width, (0.5F + shift.y) * height},
        .x_axis = {size * stretch * cosf(angle) * width, size * stretch * sinf(angle) * height},
        .y_axis = {-size / stretch * sinf(slant) * width, size / stretch * cosf(slant) * height},
    };
}

static point placed(const placement *on, float x, float y)
{
    return (point){on->origin.x + x * on->x_axis.x + y * on->y_axis.x,
                   on->origin.y + x * on->x_axis.y + y * on->y_axis.y};
}

static point bezier(const point *control, float t)
{
    float s = 1 - t;
    float weights[CONTROL_POINTS] = {s * s * s, 3 * s * s * t, 3 * s * t * t, t * t * t};
    point sum = {0};
    for (int i = 0; i < CONTROL_POINTS; i++) {
        sum.x += weights[i] * control[i].x;
        sum.y += weights[i] * control[i].y;
    }
    return sum;
}

/* Raises each pixel to the share of it that a round pen covers on its way from `a` to `b`. */
static void draw_segment(fsl_picture ink, point a, point b, float radius)
{
    float reach = radius + 0.5F;
    int left = FSL_MAX(0, (int)(FSL_MIN(a.x, b.x) - reach));
    int top = FSL_MAX(0, (int)(FSL_MIN(a.y, b.y) - reach));
    int right = FSL_MIN(ink.shape.width - 1, (int)(FSL_MAX(a.x, b.x) + reach));
    int bottom = FSL_MIN(ink.shape.height - 1, (int)(FSL_MAX(a.y, b.y) + reach));
    point way = {b.x - a.x, b.y - a.y};
    float per_length = 1 / (way.x * way.x + way.y * way.y + 1e-6F);
    for (int y = top; y <= bottom; y++)
        for (int x = left; x <= right; x++) {
            point from_a = {(float)x + 0.5F - a.x, (float)y + 0.5F - a.y};
            float t = (from_a.x * way.x + from_a.y * way.y) * per_length;
            t = FSL_MIN(FSL_MAX(t, 0), 1);
            point off = {from_a.x - t * way.x, from_a.y - t * way.y};
            int cover = (int)(255 * (reach - sqrtf(off.x * off.x + off.y * off.y)));
            uint8_t *pixel = ink.pixels + (size_t)y * ink.shape.width + x;
            *pixel = (uint8_t)FSL_MAX(*pixel, FSL_MIN(cover, 255));
        }
}

static void draw_stroke(fsl_picture ink, const placement *on, float radius, fsl_random *character,
                        fsl_random *hand)
{
    point control[CONTROL_POINTS];
    for (int i = 0; i < CONTROL_POINTS; i++) {
        bool is_end = i == 0 || i == CONTROL_POINTS - 1;
        point meant = point_within(character, is_end ? 1 : 1.5);
        point wobble = point_within(hand, 0.1);
        control[i] = placed(on, meant.x + wobble.x, meant.y + wobble.y);
    }
    point from = control[0];
    for (int i = 1; i <= SEGMENTS; i++) {
        point to = bezier(control, (float)i / SEGMENTS);
        draw_segment(ink, from, to, radius);
        from = to;
    }
}

void fsl_glyph_draw(fsl_picture picture, uint32_t number)
{
    fsl_random character = fsl_random_for(0, "glyph character", number / FSL_GLYPH_DRAWINGS);
    fsl_random hand = fsl_random_for(0, "glyph hand", number);
    size_t pixels = fsl_picture_bytes(picture.shape);
    memset(picture.pixels, 0, pixels);

    placement on = place_on(picture.shape, &hand);
    float radius = between(&hand, 0.014, 0.032) * sqrtf((float)pixels);
    for (uint64_t strokes = 2 + fsl_random_below(&character, 3); strokes; strokes--)
        draw_stroke(picture, &on, radius, &character, &hand);

    int paper = (int)between(&hand, 190, 256);
    int depth = paper - (int)between(&hand, 0, 70);
    for (size_t i = 0; i < pixels; i++)
        picture.pixels[i] = (uint8_t)(paper - depth * picture.pixels[i] / 255);
}
