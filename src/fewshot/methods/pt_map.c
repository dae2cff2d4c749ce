/* PT-MAP (Hu et al., 2021). On the square roots of unit features, it deals the queries out to the classes in
 * equal shares by optimal transport, moves the prototypes towards the result, and repeats. */
#include <math.h>

#include "fewshot/methods/soft_means.h"

enum { STEPS = 30, MOST_SCALINGS = 1000 };
static const float RATE = 0.3F;
static const double LAMBDA = 10, TOLERANCE = 1e-6;
static const double GUARD = 1e-10;           /* added to a sum before dividing by it */
static const double LEAST_AFFINITY = 1e-120; /* so that a query far from every class is still dealt out */

/* The transport plan is query_factors x affinities x class_factors, so scaling it changes only the factors.
 * They are doubles because in float32 its sums seldom settle within the tolerance. */
typedef struct {
    fsl_soft_means means;
    double *affinities;                 /* [queries][classes] */
    double *query_factors, *query_sums; /* [queries] */
    double *class_factors, *class_sums; /* [classes] */
    fsl_matrix plan;                    /* [queries][classes] */
} arrays;

static arrays lay_out(fsl_workspace *workspace, const fsl_task_size *size)
{
    arrays own = {.means = fsl_soft_means_lay_out(workspace, size)};
    own.affinities =
        fsl_workspace_take(workspace, fsl_size_mul(size->queries, size->classes), sizeof(double));
    own.query_factors = fsl_workspace_take(workspace, size->queries, sizeof(double));
    own.query_sums = fsl_workspace_take(workspace, size->queries, sizeof(double));
    own.class_factors = fsl_workspace_take(workspace, size->classes, sizeof(double));
    own.class_sums = fsl_workspace_take(workspace, size->classes, sizeof(double));
    own.plan = fsl_matrix_take(workspace, size->queries, size->classes);
    return own;
}

static void reserve(fsl_workspace *workspace, const fsl_task_size *size)
{
    lay_out(workspace, size);
}

static void learn(fsl_task *task)
{
    task->rule.root = true;
    fsl_task_start_from_unit_means(task, FSL_DISTANCE_SQUARED, LAMBDA);
}

/* exp(-LAMBDA x distance), scaled to a sum of 1. It is taken in double: EasyFSL's float32 loses its digits
 * beyond a distance of 8.7, and is 0 beyond 10.4. */
static void find_affinities(arrays *own, const fsl_rule *rule, fsl_matrix queries)
{
    fsl_matrix distances = own->plan; /* free until the plan is found */
    size_t count = fsl_matrix_count(distances);
    for (size_t first = 0; first < queries.rows; first += FSL_BLOCK_ROWS)
        fsl_matrix_copy(fsl_rows(distances, first, FSL_BLOCK_ROWS),
                        fsl_rule_distances(rule, fsl_rows(queries, first, FSL_BLOCK_ROWS)));
    float least = INFINITY;
    for (size_t i = 0; i < count; i++)
        least = FSL_MIN(least, distances.values[i]);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += own->affinities[i] = exp(LAMBDA * (least - distances.values[i])) + LEAST_AFFINITY;
    for (size_t i = 0; i < count; i++)
        own->affinities[i] /= sum;
}

/* Scales each query's row to a sum of 1, and sums the columns without their factors. False once the rows'
 * sums, before this scaling, are as they were the last time. */
static bool scale_queries(arrays *own, size_t queries, size_t classes)
{
    bool moved = false;
    memset(own->class_sums, 0, classes * sizeof(double));
    for (size_t query = 0; query < queries; query++) {
        const double *affinity = own->affinities + query * classes;
        double sum = 0;
        for (size_t label = 0; label < classes; label++)
            sum += affinity[label] * own->class_factors[label];
        sum *= own->query_factors[query];
        moved |= sum < GUARD || fabs(sum - own->query_sums[query]) >= TOLERANCE;
        own->query_sums[query] = sum;
        double factor = own->query_factors[query] /= sum + GUARD;
        for (size_t label = 0; label < classes; label++)
            own->class_sums[label] += affinity[label] * factor;
    }
    return moved;
}

/* As in EasyFSL, a class's share is a whole number of queries, rounded down. The rows and the columns then
 * ask for different totals, and the factors would drift apart until they overflow, so that drift is undone.
 */
static void scale_classes(arrays *own, size_t queries, size_t classes)
{
    assert(classes > 0 && queries >= classes);
    size_t share = queries / classes;
    double drift = (double)(share * classes) / (double)queries;
    for (size_t label = 0; label < classes; label++) {
        double sum = own->class_sums[label] * own->class_factors[label];
        own->class_factors[label] *= (double)share / (sum + GUARD) / drift;
    }
    for (size_t query = 0; query < queries; query++)
        own->query_factors[query] *= drift;
}

/* Sinkhorn's algorithm. It may not settle in MOST_SCALINGS, so it starts where EasyFSL's does. */
static void find_plan(arrays *own)
{
    size_t queries = own->plan.rows, classes = own->plan.columns;
    for (size_t label = 0; label < classes; label++)
        own->class_factors[label] = 1;
    for (size_t query = 0; query < queries; query++) {
        own->query_factors[query] = 1;
        own->query_sums[query] = INFINITY;
    }
    bool moved = true;
    for (int scaling = 0; moved && scaling < MOST_SCALINGS; scaling++) {
        moved = scale_queries(own, queries, classes);
        scale_classes(own, queries, classes);
    }
    for (size_t query = 0; query < queries; query++)
        for (size_t label = 0; label < classes; label++)
            fsl_row(own->plan, query)[label] =
                (float)(own->query_factors[query] * own->affinities[query * classes + label] *
                        own->class_factors[label]);
}

static void adapt(fsl_task *task, fsl_matrix queries)
{
    arrays own = lay_out(&task->workspace, &task->size);
    fsl_matrix_copy(own.means.support_means, task->rule.prototypes);
    for (int step = 0; step < STEPS && fsl_task_may_go_on(task); step++) {
        find_affinities(&own, &task->rule, queries);
        find_plan(&own);
        fsl_soft_means_start(&own.means, task);
        fsl_soft_means_add(&own.means, task, queries, own.plan);
        fsl_soft_means_finish(&own.means, task, RATE);
    }
    find_affinities(&own, &task->rule, queries);
    find_plan(&own);
    task->rule.scores = own.plan;
}

const fsl_method fsl_method_pt_map = {
    .reserve = reserve, .learn = learn, .adapt = adapt, .needs_a_query_each = true};
