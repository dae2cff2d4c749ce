fsl_add_test(trainer fsl_trainer)
