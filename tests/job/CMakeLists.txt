fsl_add_script_tests()
