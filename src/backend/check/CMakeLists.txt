target_sources(fsl_backend PRIVATE check.c conv_cases.c head_cases.c layer_cases.c norm_cases.c trial.c)
