target_sources(fsl_backend PRIVATE activations.c attention.c conv.c head.c layers.c norm.c optimizer.c reference.c tokens.c)
