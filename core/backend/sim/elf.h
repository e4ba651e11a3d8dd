/* Just enough of ELF to find the shared-memory variables in what the host compiler has made. */
#pragma once

#include <elf.h>

#include "runtime/text.h"

typedef struct elf_view {
    Elf64_Shdr *sections;
    int section_count;
    const Elf64_Sym *symbols;
    int symbol_count;
    const char *names;
} elf_view;

/* The view points into `image`. */
static inline elf_view elf_open(const text *image) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image->data;
    elf_view view = {.sections = (Elf64_Shdr *)(image->data + header->e_shoff),
                     .section_count = header->e_shnum};
    for (const Elf64_Shdr *table = view.sections; table < view.sections + header->e_shnum;
         table++) {
        if (table->sh_type != SHT_SYMTAB) continue;
        view.symbols = (const Elf64_Sym *)(image->data + table->sh_offset);
        view.symbol_count = (int)(table->sh_size / sizeof(Elf64_Sym));
        view.names = image->data + view.sections[table->sh_link].sh_offset;
    }
    return view;
}

static inline bool elf_is_thread_local(const Elf64_Sym *symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_TLS;
}
