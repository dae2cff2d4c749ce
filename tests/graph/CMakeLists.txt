fsl_add_test(models fsl_graph)
fsl_add_test(step fsl_graph)
