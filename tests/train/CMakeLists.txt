fsl_add_test(lr_schedule fsl_train)
fsl_add_test(median fsl_train)
fsl_add_test(set_record fsl_train)
fsl_add_script_tests()
