/* Two classifiers work at once, with two threads calling each, for ThreadSanitizer to watch. Every answer
 * must be what one thread alone gets. It uses only the public header.
 *
 * usage: two_at_once WEIGHTS FIXTURES */
#include <fsltrain.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CLASSIFIERS = 2, CALLERS = 4, ROUNDS = 10, IMAGES = 6, CLASSES = 2 };

static const fsltrain_image images[IMAGES] = {
    {.path = "colour/rgb.png"},       {.path = "colour/progressive.jpg"}, {.path = "colour/tiled.tiff"},
    {.path = "colour/animated.webp"}, {.path = "colour/animated.gif"},    {.path = "patched/ends-early.jpg"}};
static const char *const labels[IMAGES] = {"a", "a", "a", "b", "b", "b"};

typedef struct {
    const char *weights;
    fsltrain_classifier *classifier;
    float expected[IMAGES * CLASSES];
} subject;

static int listen_to_all(const fsltrain_event *event)
{
    return event->kind == FSLTRAIN_STEP;
}

static void *open_subject(void *argument)
{
    subject *self = argument;
    fsltrain_report report = {.listen = listen_to_all};
    const char *settings[] = {"device=cpu", "threads=2", "data.image_size=96", "eval.method=logistic", NULL};
    fsltrain_answers *answers = NULL;
    int status = fsltrain_classifier_open(&self->classifier, self->weights, NULL, settings, &report);
    if (!status) status = fsltrain_classifier_enroll(self->classifier, images, IMAGES, labels, &report);
    if (!status) status = fsltrain_classifier_predict(self->classifier, images, IMAGES, &answers, &report);
    if (status)
        puts(report.message);
    else
        memcpy(self->expected, answers->scores, sizeof self->expected);
    fsltrain_free(answers);
    return status ? NULL : self;
}

/* Another thread may have its own class enrolled just then. */
static bool answers_as_alone(const subject *self, fsltrain_report *report)
{
    fsltrain_answers *answers;
    if (fsltrain_classifier_predict(self->classifier, images, IMAGES, &answers, report)) return false;
    bool same = true;
    for (size_t i = 0; answers->classes == CLASSES && i < (size_t)IMAGES * CLASSES; i++)
        same &= answers->scores[i] == self->expected[i];
    fsltrain_free(answers);
    return same;
}

static void *call_subject(void *argument)
{
    subject *self = argument;
    fsltrain_report report = {.listen = listen_to_all};
    char own[32];
    snprintf(own, sizeof own, "%p", (void *)own);
    fsltrain_image damaged = {.path = "bad-body/garbled.tiff"};
    bool ok = true;
    for (int round = 0; ok && round < ROUNDS; round++) {
        const char *label = own;
        ok = answers_as_alone(self, &report);
        if (ok) ok = fsltrain_classifier_enroll(self->classifier, &damaged, 1, &label, &report) != 0;
        if (ok) ok = fsltrain_classifier_enroll(self->classifier, images, 1, &label, &report) == 0;
        if (ok) ok = fsltrain_classifier_remove(self->classifier, label, &report) == 0;
    }
    if (!ok) printf("a call failed or its answer differs: %s\n", report.message);
    return ok ? self : NULL;
}

static bool at_once(void *(*work)(void *), subject *subjects, int count)
{
    pthread_t threads[CALLERS];
    int started = 0;
    while (started < count &&
           !pthread_create(&threads[started], NULL, work, &subjects[started % CLASSIFIERS]))
        started++;
    bool ok = started == count;
    while (started) {
        void *result;
        pthread_join(threads[--started], &result);
        ok &= result != NULL;
    }
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 3 || chdir(argv[2]) != 0) return 2;
    subject subjects[CLASSIFIERS] = {{.weights = argv[1]}, {.weights = argv[1]}};
    bool ok = at_once(open_subject, subjects, CLASSIFIERS);
    if (ok) ok = at_once(call_subject, subjects, CALLERS);
    for (int i = 0; i < CLASSIFIERS; i++) {
        if (ok) ok = answers_as_alone(&subjects[i], NULL);
        fsltrain_classifier_close(subjects[i].classifier);
    }
    return !ok;
}
