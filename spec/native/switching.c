/* AddressSanitizer's _longjmp makes system calls, which would be most of the simulator's time. The
 * linker sends the fibers' switches here instead. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <setjmp.h>

static void (*plain_longjmp)(jmp_buf, int);

[[gnu::constructor]] static void find_plain_longjmp() {
    plain_longjmp = (void (*)(jmp_buf, int))dlsym(dlopen(LIBC_SO, RTLD_NOW), "_longjmp");
}

void __wrap__longjmp(jmp_buf place, int value) { plain_longjmp(place, value); }
