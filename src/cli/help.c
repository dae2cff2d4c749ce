#include "cli/help.h"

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
#include "cli/commands.h"
#include "config/settings.h"
#include "data/image/heif.h"
#include "ranks/join.h"
#include "report/table.h"

static void add_flags(fsl_table *table, const fsl_flag *flags)
{
    for (const fsl_flag *flag = flags; flag->name; flag++) {
        fsl_table_cell(table, "%s %s", flag->name, flag->value ? flag->value : "");
        FSL_TABLE_CELLS(table, flag->help);
    }
}

static bool print_program_help(FILE *stream, fsl_error *err)
{
    fputs("fsltrain: " FSL_DESCRIPTION ".\n\n"
          "usage: fsltrain COMMAND [OPTION...]\n"
          "       fsltrain --config FILE        the same as: fsltrain train --config FILE\n\n"
          "commands:\n",
          stream);
    fsl_table table = {.align = "ll", .indent = 2};
    for (size_t i = 0; fsl_commands[i]; i++)
        FSL_TABLE_CELLS(&table, fsl_commands[i]->name, fsl_commands[i]->summary);
    if (!fsl_table_print(&table, stream, err)) return false;
    fputs("\noptions:\n", stream);
    add_flags(&table, fsl_common_flags);
    add_flags(&table, fsl_program_flags);
    if (!fsl_table_print(&table, stream, err)) return false;
    fputs("\n'fsltrain COMMAND --help' shows a command's own options.\n", stream);
    return true;
}

bool fsl_help_print(FILE *stream, const fsl_command *command, fsl_error *err)
{
    if (!command) return print_program_help(stream, err);
    fprintf(stream, "fsltrain %s: %s.\n\nusage: fsltrain %s", command->name, command->summary, command->name);
    for (const fsl_flag *flag = command->flags; flag->name; flag++)
        if (flag->required) fprintf(stream, " %s %s", flag->name, flag->value);
    fprintf(stream, " [OPTION...]%s%s\n\noptions:\n", command->operands ? " " : "",
            command->operands ? command->operands : "");
    fsl_table table = {.align = "ll", .indent = 2};
    add_flags(&table, command->flags);
    add_flags(&table, fsl_common_flags);
    if (!fsl_table_print(&table, stream, err)) return false;
    fprintf(stream, "\nexample:\n  %s\n\n'fsltrain --keys' lists the settings.\n", command->example);
    return true;
}

bool fsl_help_print_keys(FILE *stream, fsl_error *err)
{
    fsl_table table = {.align = "lll"};
    FSL_TABLE_CELLS(&table, "key", "default", "meaning");
    for (size_t i = 0; i < fsl_setting_count; i++) {
        const fsl_setting *setting = &fsl_settings[i];
        FSL_TABLE_CELLS(&table, setting->key, fsl_setting_default(setting));
        fsl_table_cell(&table, "%s%s%s", setting->help, setting->choices ? ": " : "",
                       fsl_setting_choices(setting).text);
    }
    return fsl_table_print(&table, stream, err);
}

#define QUOTED(token) #token
#define TEXT_OF(macro) QUOTED(macro)

bool fsl_help_print_version(FILE *stream, fsl_error *err)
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
