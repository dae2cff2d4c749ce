fsl_add_test(lr_schedule fsl_engine)
fsl_add_test(median fsl_engine)
