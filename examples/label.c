/* Labels image files: label CLASSIFIER IMAGE...
 *
 *     cc label.c -o label $(pkg-config --cflags --libs fsltrain) */
#include <fsltrain.h>
#include <stdio.h>

static int print_warning(const fsltrain_event *event)
{
    if (event->kind == FSLTRAIN_WARNING) fprintf(stderr, "warning: %s\n", event->text);
    return 0;
}

static int label(fsltrain_classifier *classifier, const char *path, fsltrain_report *report)
{
    fsltrain_image image = {.path = path};
    fsltrain_answers *answers;
    int status = fsltrain_classifier_predict(classifier, &image, 1, &answers, report);
    if (status != FSLTRAIN_OK) return status;
    size_t best = answers->best[0];
    printf("%s\t%s\t%.4f\n", path, answers->names[best], answers->scores[best]);
    fsltrain_free(answers);
    return FSLTRAIN_OK;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: label CLASSIFIER IMAGE...\n", stderr);
        return FSLTRAIN_BAD_INPUT;
    }
    fsltrain_report report = {.listen = print_warning};
    fsltrain_classifier *classifier;
    int status = fsltrain_classifier_open(&classifier, argv[1], NULL, NULL, &report);
    for (int i = 2; status == FSLTRAIN_OK && i < argc; i++)
        status = label(classifier, argv[i], &report);
    if (status != FSLTRAIN_OK) fprintf(stderr, "error: %s\n", report.message);
    fsltrain_classifier_close(classifier);
    return status;
}
