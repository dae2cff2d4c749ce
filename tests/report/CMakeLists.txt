fsl_add_test(formats fsl_report)
