fsl_add_test(cpu fsl_backend)
