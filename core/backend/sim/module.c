#include "backend/sim/module.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "backend/sim/elf.h"
#include "backend/sim/scratch.h"
#include "runtime/util.h"

enum { MAX_STATIC_SHARED = 48 * 1024, MAX_THREADS = 1024 };

static size_t mapped_size(const text *image) {
    elf_view elf = elf_open(image);
    size_t end = 0;
    for (const Elf64_Shdr *s = elf.sections; s < elf.sections + elf.section_count; s++)
        if ((s->sh_flags & SHF_ALLOC) && !(s->sh_flags & SHF_TLS))
            end = max64(end, s->sh_addr + s->sh_size);
    return end;
}

lt_status sim_function_copy(sim_function *loaded, int rank, module_copy **out) {
    module_copy *copy = *out = &loaded->copies[rank];
    if (copy->library) return LT_OK;
    /* The loader takes a path that it has seen before for the same library. */
    static atomic_ulong loads;
    char name[32];
    snprintf(name, sizeof name, "%lu.so", atomic_fetch_add(&loads, 1));
    SCOPED_SCRATCH folder = {};
    LT_TRY(scratch_create(&folder));
    scratch_path path = scratch_file(&folder, name);
    LT_TRY(file_write(path.text, loaded->image.data, loaded->image.size));
    if (!(copy->library = dlopen(path.text, RTLD_NOW)))
        return FAIL(LT_ERROR_SYSTEM, "the simulator cannot load code from TMPDIR: %s", dlerror());
    struct link_map *map;
    dlinfo(copy->library, RTLD_DI_LINKMAP, &map);
    copy->image = (address_range){(const char *)map->l_addr, mapped_size(&loaded->image)};
    copy->module = dlsym(copy->library, SIM_MODULE_SYMBOL);
    return LT_OK;
}

static lt_status map_shared_memory(sim_function *loaded, int32_t *static_bytes) {
    elf_view elf = elf_open(&loaded->image);
    const Elf64_Sym *end = elf.symbols + elf.symbol_count;
    for (const Elf64_Sym *symbol = elf.symbols; symbol < end; symbol++)
        if (strcmp(elf.names + symbol->st_name, SIM_DYNAMIC_SYMBOL) == 0)
            loaded->dynamic_offset = symbol->st_value;
    if (!(loaded->is_static = calloc(loaded->dynamic_offset + 1, 1))) return NO_HOST_MEMORY();
    size_t total = 0;
    for (const Elf64_Sym *symbol = elf.symbols; symbol < end; symbol++) {
        if (!elf_is_thread_local(symbol) || symbol->st_value >= loaded->dynamic_offset) continue;
        memset(loaded->is_static + symbol->st_value, true, symbol->st_size);
        total += symbol->st_size;
    }
    *static_bytes = (int32_t)total;
    if (total <= MAX_STATIC_SHARED) return LT_OK;
    return FAIL(LT_ERROR_COMPILE,
                "uses too much shared data: %zu static bytes, where the limit is %d; "
                "use extern __shared__ for more",
                total, MAX_STATIC_SHARED);
}

static lt_status load(sim_function *loaded, const binary *code, function_limits *limits) {
    text_append(&loaded->name, code->symbol.data, code->symbol.size);
    text_append(&loaded->image, code->image.data, code->image.size);
    LT_TRY(text_status(&loaded->name));
    LT_TRY(text_status(&loaded->image));
    LT_TRY(map_shared_memory(loaded, &limits->static_shared));
    module_copy *first;
    LT_TRY(sim_function_copy(loaded, 0, &first));
    limits->max_threads = min64(first->module->launch_bound() ?: MAX_THREADS, MAX_THREADS);
    return LT_OK;
}

lt_status sim_function_load(const binary *code, sim_function **out, function_limits *limits) {
    sim_function *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return NO_HOST_MEMORY();
    lt_status status = load(loaded, code, limits);
    if (status == LT_OK) *out = loaded;
    else sim_function_unload(loaded);
    return status;
}

void sim_function_unload(sim_function *loaded) {
    for (int rank = 0; rank < SIM_MAX_CLUSTER; rank++)
        if (loaded->copies[rank].library) dlclose(loaded->copies[rank].library);
    text_free(&loaded->name);
    text_free(&loaded->image);
    free(loaded->is_static);
    free(loaded);
}
