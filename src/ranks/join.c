#include "ranks/join.h"

#include "base/alloc.h"
#include "base/module.h"
#include "fingerprint_mpi.h"
#include "ranks/alone.h"
#include "ranks/launcher.h"

static bool load_module(const fsl_mpi_module **out, fsl_error *err)
{
    static const fsl_module mpi = {.name = "MPI",
                                   .file = FSL_MPI_MODULE_FILE,
                                   .variable = "FSLTRAIN_MPI_MODULE",
                                   .symbol = FSL_MPI_MODULE_SYMBOL,
                                   .fingerprint = FSL_MPI_FINGERPRINT,
                                   .advice =
                                       "install libopenmpi-dev and build it again (see docs/distributed.md)"};
    const void *table = NULL;
    bool ok = fsl_module_load(&table, &mpi, err);
    *out = table;
    return ok;
}

/* An MPI that cannot talk to the launcher takes each process for a job of its own, and says nothing. Where
 * the launcher gives only the rank, all but the first process can tell, and their failure makes it end that
 * one. */
static bool require_all_launched(const fsl_transport *transport, const fsl_launcher *launcher, fsl_error *err)
{
    fsl_rank seen = transport->process;
    bool counts_agree = !launcher->ranks || launcher->ranks == seen.ranks;
    if (counts_agree && launcher->rank == seen.rank) return true;
    char version[128];
    if (!fsl_mpi_version(version, sizeof version, err)) return false;
    if (counts_agree)
        fsl_error_set(err, FSL_FAILED, "%s started this as process %d, but %s takes it for process %d of %d",
                      launcher->name, launcher->rank, version, seen.rank, seen.ranks);
    else
        fsl_error_set(err, FSL_FAILED, "%s started %d processes, but %s sees %d", launcher->name,
                      launcher->ranks, version, seen.ranks);
    fsl_error_append(
        err,
        "; use that MPI's own mpirun, or give srun the --mpi option that it needs (see docs/distributed.md)");
    return false;
}

static bool open_transport(fsl_transport **out, fsl_last_resort last_resort, fsl_error *err)
{
    fsl_launcher launcher = fsl_launcher_find();
    if (!launcher.name || launcher.ranks == 1) {
        fsl_launcher_undo_default_binding();
        *out = fsl_transport_alone();
        return true;
    }
    if (!launcher.starts_mpi)
        return fsl_reject(err, "%s cannot start a distributed job; use mpirun -n %d, or srun", launcher.name,
                          launcher.ranks);
    const fsl_mpi_module *module;
    fsl_launcher_undo_default_binding();
    if (!load_module(&module, err) || !module->open(out, last_resort, err)) return false;
    if (require_all_launched(*out, &launcher, err)) return true;
    (*out)->close(*out);
    return false;
}

bool fsl_group_join(fsl_group **out, fsl_last_resort last_resort, fsl_error *err)
{
    *out = fsl_calloc(1, sizeof **out, err);
    if (*out && open_transport(&(*out)->transport, last_resort, err)) return true;
    free(*out);
    *out = NULL;
    return false;
}

int fsl_group_leave(fsl_group *group, int status)
{
    if (!group) return status;
    fsl_transport *transport = group->transport;
    fsl_error lost;
    int leaders = status;
    if (!group->cut_off && transport->broadcast(transport, &leaders, sizeof leaders, 0, &lost))
        status = leaders;
    transport->close(transport);
    free(group);
    return status;
}

bool fsl_mpi_version(char *text, size_t size, fsl_error *err)
{
    const fsl_mpi_module *module;
    if (!load_module(&module, err)) return false;
    module->version(text, size);
    return true;
}
