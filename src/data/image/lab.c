/* Pillow converts through Little CMS, which works out a grid of colours and interpolates between them. Near
 * the edge of sRGB that is up to 40 levels from the formula itself, so we do the same. */
#include "data/image/lab.h"

#include <math.h>
#include <pthread.h>

enum { CELLS = 32, NODES = CELLS + 1, FINE = 257 };

static uint16_t grid[NODES][NODES][NODES][3]; /* in levels times FINE */

static double share_of_white(double f)
{
    const double knee = 6.0 / 29;
    return f > knee ? f * f * f : 3 * knee * knee * (f - 4.0 / 29);
}

static double srgb_curve(double light)
{
    light = fmin(fmax(light, 0), 1);
    return light <= 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055;
}

static void convert_exactly(uint16_t rgb[3], double lightness, double a, double b)
{
    static const double d50[] = {0.9642, 1, 0.8249};
    static const double from_xyz[3][3] = {
        {3.1338561, -1.6168667, -0.4906146}, /* with Bradford's adaptation */
        {-0.9787684, 1.9161415, 0.0334540},
        {0.0719453, -0.2289914, 1.4052427}};
    double fy = (lightness + 16) / 116;
    double f[] = {fy + a / 500, fy, fy - b / 200};
    for (int c = 0; c < 3; c++) {
        double light = 0;
        for (int i = 0; i < 3; i++)
            light += from_xyz[c][i] * d50[i] * share_of_white(f[i]);
        rgb[c] = (uint16_t)lround(srgb_curve(light) * 255 * FINE);
    }
}

static void fill_grid(void)
{
    const double step = 255.0 / CELLS;
    for (int l = 0; l < NODES; l++)
        for (int a = 0; a < NODES; a++)
            for (int b = 0; b < NODES; b++)
                convert_exactly(grid[l][a][b], 100.0 * l / CELLS, a * step - 128, b * step - 128);
}

/* Tetrahedral interpolation: it walks along the cell's edges to the far corner, first on the axis on which
 * the colour lies furthest in. */
void fsl_lab_to_rgb(uint8_t pixel[3])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_grid);
    int node[3], beyond[3], sums[3] = {0}; /* `beyond` the node, in 255ths of a cell */
    for (int i = 0; i < 3; i++) {
        node[i] = pixel[i] * CELLS / 255;
        beyond[i] = pixel[i] * CELLS % 255;
    }
    for (int unweighted = 255; unweighted;) {
        int furthest = 0;
        for (int i = 1; i < 3; i++)
            if (beyond[i] > beyond[furthest]) furthest = i;
        for (int c = 0; c < 3; c++)
            sums[c] += (unweighted - beyond[furthest]) * grid[node[0]][node[1]][node[2]][c];
        unweighted = beyond[furthest];
        beyond[furthest] = 0;
        node[furthest]++;
    }
    for (int c = 0; c < 3; c++)
        pixel[c] = (uint8_t)((sums[c] + 255 * FINE / 2) / (255 * FINE));
}
