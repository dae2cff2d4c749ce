target_sources(fsl_backend PRIVATE conv.c head.c layers.c norm.c optimizer.c reference.c)
