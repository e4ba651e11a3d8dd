/* Mode from C:  cc -Icore/include examples/mode.c -Lbuild -Wl,-rpath,build -llunatile */
#include <lunatile.h>
#include <stdio.h>

int main(void) {
    const int8_t row[] = {7, 4, 9, 9, 4};
    lt_context *context = NULL;
    lt_tensor x = {0}, values = {0}, counts = {0};
    int8_t value = 0;
    int64_t count = 0;

    bool failed = lt_context_create(NULL, &context) ||
                  lt_empty(context, &(lt_shape){1, {5}}, LT_INT8, &x) || lt_write(&x, row) ||
                  lt_mode(&x, NULL, -1, &values, &counts) || lt_read(&values, &value) ||
                  lt_read(&counts, &count);
    if (failed) fprintf(stderr, "%s\n", lt_last_error());
    else printf("mode %d, count %lld\n", value, (long long)count);

    lt_tensor_release(&x);
    lt_tensor_release(&values);
    lt_tensor_release(&counts);
    lt_context_release(context);
    return failed;
}
