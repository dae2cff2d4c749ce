/* What a job holds. job.h tells how it comes to hold it. */
#ifndef FSL_JOB_TYPES_H
#define FSL_JOB_TYPES_H

#include "base/monitor.h"
#include "base/system.h"
#include "fewshot/comparison.h"
#include "fewshot/episode_file.h"
#include "fewshot/support.h"
#include "job/sources.h"
#include "plan/planner.h"
#include "train/checkpoint.h"

typedef enum {
    FSL_JOB_TRAIN,
    FSL_JOB_FORECAST, /* the job that would be trained, from whichever of its files are at hand */
    FSL_JOB_SCORE,    /* saved weights on data.test */
    FSL_JOB_LABEL,    /* images, by a support set, or else by the weights' classes or linear head */
    FSL_JOB_EMBED,    /* images, by the backbone alone */
    FSL_JOB_INSPECT,  /* the data sets alone */
} fsl_job_purpose;

/* What a command adds to the config. All but the purpose is optional, and borrowed. */
typedef struct {
    fsl_job_purpose purpose;
    const char *weights; /* a file or a run's folder, for a job that does not train */
    const char *support; /* a source */
    const char *const *images;
    size_t image_count;
    const char *episodes_from;        /* a file of episodes to score, in place of any other score */
    const fsl_comparison *comparison; /* to score in place of the config's; fill it in before planning */
    bool scores_unknown;              /* test classes may be missing from the support set */
    bool may_use_run_config;       /* take the config of the run in `weights`, if nothing else names data */
    bool draws_no_episodes;        /* so the sets need not serve the config's */
    const char *described_card;    /* plan for this card in place of `device` */
    int ranks;                     /* forecast one process of this many */
    const fsl_checkpoint *resumed; /* it stands in for model.weights */
} fsl_job_inputs;

typedef enum { FSL_READS, FSL_WRITES_FILE, FSL_WRITES_IMAGE } fsl_path_use;

/* A word of the command line that may name a file. */
typedef struct {
    const char *flag; /* NULL for an operand */
    const char *text;
    fsl_path_use use;
} fsl_argument;

typedef struct {
    fsl_config config;
    const fsl_monitor *monitor;    /* borrowed, or NULL */
    const fsl_argument *arguments; /* borrowed; no output among them may be one of the job's inputs */
    size_t argument_count;

    fsl_group *group; /* borrowed; NULL unless the job is distributed (sharing.h) */

    bool is_what_if; /* see fsl_job_what_if */

    /* From fsl_job_open. */
    fsl_job_inputs inputs;
    char *run_config; /* the path of the config, if it was taken from the run */
    fsl_sources sources;
    fsl_dataset *support, *images;
    fsl_weights *weights;           /* NULL for a fresh start and for a resumed run */
    const char *model_text;         /* or NULL: the model that the weights carry, in place of model.name's */
    int classes;                    /* of the linear head; 0 for none */
    char **class_names;             /* NULL if they have no names; the names themselves are borrowed */
    bool head_knows[FSL_SET_COUNT]; /* every class of the set */
    fsl_support examples; /* the classes of `support`, of a classifier or of the training set; or none */
    fsl_episode_list episode_list; /* of inputs.episodes_from */
    fsl_episodes listed;           /* those of them that are scored */

    /* From fsl_job_plan. */
    fsl_backend *backend;
    fsl_device_memory memory;
    fsl_host_memory host_memory; /* beside a GPU */
    fsl_graph *graph;
    fsl_planner *planner;
    fsl_plan *plan;
    fsl_plan_request request; /* that gave the plan */
    size_t host_bytes;        /* outside the arena, without the caches of cache_size.h */
    bool fits;

    /* From fsl_job_load. */
    fsl_network *network;
} fsl_job;

static inline bool fsl_job_trains(const fsl_job *job)
{
    return job->inputs.purpose == FSL_JOB_TRAIN || job->inputs.purpose == FSL_JOB_FORECAST;
}

#endif
