add_library(fsl_classifier STATIC classifier.c export.c service.c test.c)
target_link_libraries(fsl_classifier PUBLIC fsl_job fsl_export)
