fsl_add_test(classifier fsl_classifier fsl_trainer)
fsl_add_script_tests()
