/* Linked into sanitised programs only. With no device, cublasLtCreate leaks a block each time that cuDNN's
 * heuristics call it. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_options(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:cublasLtCreate\n";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
