#include "fewshot/scorer.h"

#include "backend/open.h"
#include "base/alloc.h"

/* With fewer multiplications in a product, waking other threads costs more than they save. */
enum { LEAST_SHARED_WORK = 1 << 24 };

struct fsl_scorer {
    fsl_scoring scoring;
    const fsl_method *method;
    fsl_task_size largest;
    fsl_backend *cpu;
    fsl_task task;
    fsl_matrix logits; /* scratch for a block, where the rule has weights */
};

static void lay_out(fsl_scorer *scorer, const fsl_task_size *size)
{
    fsl_task *task = &scorer->task;
    task->size = *size;
    task->workspace.used = 0;
    task->rule = fsl_rule_lay_out(&task->workspace, size->classes, size->width, fsl_task_block_rows(size));
    task->counts = fsl_workspace_take(&task->workspace, size->classes, sizeof *task->counts);
    scorer->logits = fsl_matrix_take(&task->workspace, FSL_MIN(size->queries, FSL_BLOCK_ROWS), size->classes);
}

size_t fsl_scorer_bytes(fsl_method_id method, const fsl_task_size *size)
{
    fsl_scorer counted = {.method = fsl_method_definition(method)};
    lay_out(&counted, size);
    if (counted.method->reserve) counted.method->reserve(&counted.task.workspace, size);
    return counted.task.workspace.used;
}

bool fsl_scorer_check(fsl_method_id method, const fsl_task_size *size, fsl_error *err)
{
    if (!fsl_method_definition(method)->needs_a_query_each || size->queries >= size->classes) return true;
    return fsl_reject(err,
                      "eval.method %s deals the images out to the classes in equal shares, which %zu image%s "
                      "cannot do for %zu classes; use `refined`, which makes no such assumption",
                      fsl_method_names[method], size->queries, size->queries == 1 ? "" : "s", size->classes);
}

bool fsl_scorer_create(fsl_scorer **out, const fsl_scoring *scoring, const fsl_task_size *size,
                       fsl_error *err)
{
    fsl_scorer *scorer = *out = fsl_calloc(1, sizeof *scorer, err);
    if (!scorer) return false;
    *scorer =
        (fsl_scorer){.scoring = *scoring, .method = fsl_method_definition(scoring->method), .largest = *size};
    fsl_workspace *workspace = &scorer->task.workspace;
    workspace->capacity = fsl_scorer_bytes(scoring->method, size);
    size_t work = fsl_size_mul(fsl_task_block_rows(size) * size->width, size->classes);
    fsl_backend_options cpu = {.device = "cpu",
                               .threads = work < LEAST_SHARED_WORK ? 1 : FSL_MAX(scoring->threads, 1)};
    workspace->memory = fsl_alloc_aligned(workspace->capacity, FSL_WORKSPACE_ALIGNMENT, err);
    if (!workspace->memory) return false;
    return fsl_backend_open(&scorer->cpu, &cpu, err);
}

void fsl_scorer_free(fsl_scorer *scorer)
{
    if (!scorer) return;
    fsl_backend_close(scorer->cpu);
    free(scorer->task.workspace.memory);
    free(scorer);
}

bool fsl_scorer_learn(fsl_scorer *scorer, fsl_matrix support, const int32_t *labels, size_t classes,
                      fsl_error *err)
{
    fsl_task *task = &scorer->task;
    lay_out(scorer, &(fsl_task_size){classes, support.columns, support.rows, scorer->largest.queries});
    task->support = support;
    task->labels = labels;
    task->rule.cpu = scorer->cpu;
    task->rule.distance = scorer->scoring.distance;
    task->rule.scale = scorer->scoring.scale;
    task->monitor = scorer->scoring.monitor;
    scorer->method->learn(task);
    return fsl_may_go_on(task->monitor, err);
}

const fsl_rule *fsl_scorer_rule(const fsl_scorer *scorer)
{
    return &scorer->task.rule;
}

/* `query` is `row` of the block whose distances and logits are in the scratch. */
static fsl_answer answer_to(const fsl_scorer *scorer, size_t query, size_t row)
{
    const fsl_rule *rule = &scorer->task.rule;
    fsl_answer answer = {
        .classes = rule->prototypes.rows, .scale = 1, .distances = fsl_row(rule->distances, row)};
    if (rule->scores.values) {
        answer.values = fsl_row(rule->scores, query);
        answer.are_scores = true;
    } else if (rule->weights.values) {
        fsl_add_scaled(fsl_row(scorer->logits, row), rule->bias, 1, answer.classes);
        answer.values = fsl_row(scorer->logits, row);
    } else {
        answer.values = answer.distances;
        answer.scale = -rule->scale;
    }
    return answer;
}

bool fsl_scorer_answer(fsl_scorer *scorer, fsl_matrix queries, fsl_answer_taker *take, void *context,
                       fsl_error *err)
{
    fsl_task *task = &scorer->task;
    const fsl_rule *rule = &task->rule;
    assert(queries.rows <= scorer->largest.queries);
    if (!queries.rows) return true;
    task->size.queries = queries.rows;
    if (!fsl_scorer_check(scorer->scoring.method, &task->size, err)) return false;
    fsl_rule_prepare(rule, queries);
    if (scorer->method->adapt) scorer->method->adapt(task, queries);
    if (!fsl_may_go_on(task->monitor, err)) return false;
    for (size_t first = 0; first < queries.rows; first += FSL_BLOCK_ROWS) {
        fsl_matrix block = fsl_rows(queries, first, FSL_BLOCK_ROWS);
        fsl_rule_distances(rule, block);
        if (rule->weights.values) fsl_product_of_rows(rule->cpu, scorer->logits.values, block, rule->weights);
        for (size_t row = 0; row < block.rows; row++) {
            fsl_answer answer = answer_to(scorer, first + row, row);
            if (!take(context, first + row, &answer, err)) return false;
        }
    }
    return true;
}
