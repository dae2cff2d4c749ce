#include "ranks/launcher.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/share.h"
#include "base/units.h"

/* The innermost first, since mpirun may itself run under SLURM. A batch script has SLURM_PROCID too, but only
 * srun's tasks have SLURM_STEP_NUM_TASKS. */
static const struct {
    const char *name, *sign, *rank, *ranks;
    bool starts_mpi;
} launchers[] = {
    {"torchrun", "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", false},
    {"mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", true},
    {"prterun", "PRTE_LAUNCHED", "PMIX_RANK", "PMIX_SIZE", true},
    {"mpiexec", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", true},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", true},
    {"the launcher", "PMI_RANK", "PMI_RANK", "PMI_SIZE", true},
    {"the launcher", "PMIX_RANK", "PMIX_RANK", "PMIX_SIZE", true},
};

static int count_in(const char *variable)
{
    const char *text = getenv(variable);
    int64_t count;
    return text && fsl_parse_integer(&count, text) && count >= 0 && count <= FSL_MAX_RANKS ? (int)count : 0;
}

fsl_launcher fsl_launcher_find(void)
{
    for (size_t i = 0; i < FSL_COUNT(launchers); i++)
        if (getenv(launchers[i].sign))
            return (fsl_launcher){launchers[i].name, launchers[i].starts_mpi, count_in(launchers[i].rank),
                                  count_in(launchers[i].ranks)};
    return (fsl_launcher){0};
}

static bool find_launchers_cores(cpu_set_t *cores)
{
    return sched_getaffinity(getppid(), sizeof *cores, cores) == 0;
}

void fsl_launcher_undo_default_binding(void)
{
    static const char *const choices[] = {
        "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_hwloc_base_cpu_set",
        "OMPI_MCA_rmaps_base_mapping_policy", "OMPI_MCA_orte_rankfile",       "OMPI_MCA_rmaps_rank_file_path",
    };
    if (!getenv("OMPI_MCA_orte_bound_at_launch")) return;
    for (size_t i = 0; i < FSL_COUNT(choices); i++)
        if (getenv(choices[i])) return;
    cpu_set_t launchers_cores;
    if (find_launchers_cores(&launchers_cores))
        sched_setaffinity(0, sizeof launchers_cores, &launchers_cores);
}

void fsl_launcher_note_idle_cores(int processes)
{
    cpu_set_t own, launchers_cores;
    if (!getenv("PRTE_LAUNCHED") || !find_launchers_cores(&launchers_cores)) return;
    if (sched_getaffinity(0, sizeof own, &own) != 0) return;
    if (processes * CPU_COUNT(&own) < CPU_COUNT(&launchers_cores))
        fsl_note("Open MPI holds each process to %d of this machine's %d cores; to use them all, give it "
                 "--bind-to none",
                 CPU_COUNT(&own), CPU_COUNT(&launchers_cores));
}
