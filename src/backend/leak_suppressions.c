/* Linked into sanitised programs only. With no device, cublasLtCreate leaks a block each time that cuDNN's
 * heuristics call it. And cuDNN unloads a library at exit whose own blocks are then left with no module;
 * none of our code is ever unloaded. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_options(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:cublasLtCreate\nleak:<unknown module>\n";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
