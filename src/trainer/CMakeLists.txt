add_library(fsl_trainer STATIC agreement.c description.c memory.c run.c start.c stepper.c sweep.c trainer.c)
target_link_libraries(fsl_trainer PUBLIC fsl_job)
