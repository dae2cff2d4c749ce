#include "cli/version.h"

#include <string.h>

#include <gif_lib.h>
#include <jansson.h>
#include <jpeglib.h>
#include <png.h>
#include <tiffio.h>
#include <utf8proc.h>
#include <webp/decode.h>
#include <yaml.h>
#include <zip.h>
#include <zlib.h>

#include "backend/open.h"
#include "data/image/heif.h"
#include "ranks/join.h"
#include "report/table.h"

#define QUOTED(token) #token
#define TEXT_OF(macro) QUOTED(macro)

bool fsl_version_print(FILE *stream, fsl_error *err)
{
    fputs("fsltrain " FSL_VERSION "\n", stream);
    fsl_table table = {.align = "ll", .indent = 2};
    FSL_TABLE_CELLS(&table, "libpng", png_get_libpng_ver(NULL));
    /* It has no call for its version, so this is the one that we were built with. */
    FSL_TABLE_CELLS(&table, "libjpeg-turbo", TEXT_OF(LIBJPEG_TURBO_VERSION));
    const char *tiff = strpbrk(TIFFGetVersion(), "0123456789");
    FSL_TABLE_CELLS(&table, "libtiff");
    fsl_table_cell(&table, "%.*s", (int)strcspn(tiff, "\n"), tiff);
    int webp = WebPGetDecoderVersion();
    FSL_TABLE_CELLS(&table, "libwebp");
    fsl_table_cell(&table, "%d.%d.%d", webp >> 16, webp >> 8 & 0xff, webp & 0xff);
    FSL_TABLE_CELLS(&table, "giflib",
                    TEXT_OF(GIFLIB_MAJOR) "." TEXT_OF(GIFLIB_MINOR) "." TEXT_OF(GIFLIB_RELEASE));
    FSL_TABLE_CELLS(&table, "libheif", fsl_heif_version());
    FSL_TABLE_CELLS(&table, "libyaml", yaml_get_version_string(), "Jansson", jansson_version_str());
    FSL_TABLE_CELLS(&table, "utf8proc", utf8proc_version());
    FSL_TABLE_CELLS(&table, "libzip", zip_libzip_version(), "zlib", zlibVersion());
    char cuda[256];
    fsl_error absent;
    FSL_TABLE_CELLS(&table, "CUDA module",
                    fsl_backend_cuda_versions(cuda, sizeof cuda, &absent) ? cuda : absent.message);
    char mpi[256];
    FSL_TABLE_CELLS(&table, "MPI module", fsl_mpi_version(mpi, sizeof mpi, &absent) ? mpi : absent.message);
    return fsl_table_print(&table, stream, err);
}
