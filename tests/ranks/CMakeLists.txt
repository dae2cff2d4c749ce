fsl_add_test(shares fsl_ranks)
fsl_add_script_tests()
