#include "fewshot/answer.h"

#include <math.h>

#include "base/numbers.h"

static double logit_of(const fsl_answer *answer, size_t label)
{
    return answer->scale * answer->values[label];
}

size_t fsl_answer_place(const fsl_answer *answer, size_t label)
{
    double own = logit_of(answer, label);
    size_t above = 0;
    for (size_t other = 0; other < answer->classes; other++)
        above += other < label ? logit_of(answer, other) >= own : logit_of(answer, other) > own;
    return above;
}

/* The labels before this one are ranked already. `score` holds the logit until all are. */
static void insert_guess(fsl_guess *guesses, size_t top, fsl_guess guess)
{
    size_t at = FSL_MIN(guess.label, top);
    for (; at > 0 && guesses[at - 1].score < guess.score; at--)
        if (at < top) guesses[at] = guesses[at - 1];
    if (at < top) guesses[at] = guess;
}

static double sum_of_exponentials(const fsl_answer *answer, double largest)
{
    double sum = 0;
    for (size_t label = 0; label < answer->classes; label++)
        sum += exp(logit_of(answer, label) - largest);
    return sum;
}

void fsl_answer_rank(fsl_guess *guesses, size_t top, const fsl_answer *answer)
{
    for (size_t label = 0; label < answer->classes; label++) {
        double distance = answer->distances ? answer->distances[label] : NAN;
        insert_guess(guesses, top, (fsl_guess){label, logit_of(answer, label), distance});
    }
    if (answer->are_scores) return;
    double largest = guesses[0].score, sum = sum_of_exponentials(answer, largest);
    for (size_t i = 0; i < top; i++)
        guesses[i].score = exp(guesses[i].score - largest) / sum;
}

void fsl_answer_scores(float *scores, const fsl_answer *answer)
{
    double largest = -INFINITY;
    for (size_t label = 0; label < answer->classes; label++)
        largest = fmax(largest, logit_of(answer, label));
    double sum = sum_of_exponentials(answer, largest);
    for (size_t label = 0; label < answer->classes; label++) {
        double logit = logit_of(answer, label);
        scores[label] = (float)(answer->are_scores ? logit : exp(logit - largest) / sum);
    }
}

double fsl_answer_least_distance(const fsl_answer *answer)
{
    if (!answer->distances) return NAN;
    float least = INFINITY;
    for (size_t label = 0; label < answer->classes; label++)
        least = FSL_MIN(least, answer->distances[label]);
    return least;
}
