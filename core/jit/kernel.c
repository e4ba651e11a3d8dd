/* Users' kernels: a variant for each combination of measured alignments. */
#include <string.h>

#include "jit/disk_cache.h"
#include "jit/launch.h"
#include "jit/parameters.h"
#include "lib/signature.h"
#include "runtime/tensor.h"
#include "runtime/util.h"

enum { FULL_ALIGNMENT = 16 };

typedef struct variant {
    function *built;
    uint8_t alignments[LT_MAX_ARGUMENTS];
} variant;

struct lt_kernel {
    lt_context *context;
    char *name;
    source_set sources;
    text defines;
    text definitions; /* of kernel_definition */
    char *parameter_names[LT_MAX_ARGUMENTS];
    int named_count; /* -1 when the source does not show the parameters */
    bool uses_alignment;
    bool strided;
    int max_align;
    text variants;
};

static variant *variants_of(const lt_kernel *kernel) { return (variant *)kernel->variants.data; }

int32_t lt_variant_count(const lt_kernel *kernel) {
    return (int32_t)(kernel->variants.size / sizeof(variant));
}

static lt_status read_options(lt_kernel *kernel, const lt_kernel_options *options) {
    int cap = options->max_align ? options->max_align : FULL_ALIGNMENT;
    if (cap < 1 || cap > FULL_ALIGNMENT || (cap & (cap - 1)))
        return BAD_ARGUMENT("max_align: expected 1, 2, 4, 8 or 16, got %d", cap);
    kernel->max_align = cap;
    kernel->strided = options->strided;
    for (int i = 0; i < options->define_count; i++) {
        const char *definition = options->defines[i];
        if (strpbrk(definition, "\r\n"))
            return BAD_ARGUMENT("defines: '%s' is more than one line", definition);
        preamble_define(&kernel->defines, definition, strlen(definition));
    }
    return text_status(&kernel->defines);
}

static lt_status read_parameter_names(lt_kernel *kernel) {
    const source_set *sources = &kernel->sources;
    kernel->uses_alignment = kernel->defines.data && strstr(kernel->defines.data, "LT_ALIGN");
    for (int file = 0; file < sources_count(sources); file++)
        kernel->uses_alignment |= !sources_is_embedded(sources, file, "") &&
                                  strstr(sources_files(sources)[file].contents, "LT_ALIGN");
    LT_TRY(definitions_scan(sources, &kernel->definitions));
    const kernel_definition *own = definitions_find(&kernel->definitions, kernel->name);
    kernel->named_count = own ? own->count : -1;
    for (int i = 0; own && i < own->count; i++) {
        word name = own->parameters[i];
        if (name.length && !(kernel->parameter_names[i] = strndup(name.start, name.length)))
            return NO_HOST_MEMORY();
    }
    return LT_OK;
}

static lt_status prepare(lt_kernel *kernel, const char *source, const char *path, const char *name,
                         const lt_kernel_options *options) {
    if (!source || !name || !*name || strpbrk(name, "\r\n"))
        return BAD_ARGUMENT("expected a source, and the name of a kernel in it");
    if (!(kernel->name = strdup(name))) return NO_HOST_MEMORY();
    LT_TRY(read_options(kernel, options ? options : &(lt_kernel_options){}));
    LT_TRY(sources_from_text(&kernel->sources, kernel->context->backend->compiler, source, path,
                             name, options));
    return read_parameter_names(kernel);
}

static lt_status create(lt_context *context, const char *source, const char *path, const char *name,
                        const lt_kernel_options *options, lt_kernel **out) {
    lt_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return NO_HOST_MEMORY();
    kernel->context = context_retain(context);
    lt_status status = prepare(kernel, source, path, name, options);
    if (status == LT_OK) *out = kernel;
    else lt_kernel_release(kernel);
    return status;
}

lt_status lt_kernel_create(lt_context *context, const char *source, const char *name,
                           const lt_kernel_options *options, lt_kernel **kernel) {
    return create(context, source, nullptr, name, options, kernel);
}

lt_status lt_kernel_from_file(lt_context *context, const char *path, const char *name,
                              const lt_kernel_options *options, lt_kernel **kernel) {
    SCOPED_TEXT source = {};
    LT_TRY(file_read_source(path, &source));
    return create(context, source.data, path, name, options, kernel);
}

void lt_kernel_release(lt_kernel *kernel) {
    if (!kernel) return;
    for (int i = 0; i < lt_variant_count(kernel); i++)
        object_release(kernel->context, &variants_of(kernel)[i].built->object);
    for (int i = 0; i < LT_MAX_ARGUMENTS; i++) free(kernel->parameter_names[i]);
    text_free(&kernel->variants);
    text_free(&kernel->definitions);
    text_free(&kernel->defines);
    sources_free(&kernel->sources);
    free(kernel->name);
    lt_context_release(kernel->context);
    free(kernel);
}

static void print_alignment_rows(text *preamble, const kernel_definition *definition,
                                 const uint8_t *alignments, int count) {
    for (int i = 0; i < definition->count; i++) {
        word name = definition->parameters[i];
        text_print(preamble, "{\"%.*s\", \"%.*s\", %d}, ", definition->name.length,
                   definition->name.start, name.length, name.length ? name.start : "",
                   i < count ? alignments[i] : FULL_ALIGNMENT);
    }
}

/* The source's other kernels must compile too, but are never launched from this variant. */
static lt_status write_preamble(const lt_kernel *kernel, const uint8_t *alignments, int count,
                                text *preamble) {
    if (kernel->uses_alignment) {
        const kernel_definition *all = (const kernel_definition *)kernel->definitions.data;
        const kernel_definition *own = definitions_find(&kernel->definitions, kernel->name);
        text_print(preamble, "LT_MEASURED(");
        if (own) print_alignment_rows(preamble, own, alignments, count);
        for (size_t i = 0; i < kernel->definitions.size / sizeof *all; i++)
            if (&all[i] != own) print_alignment_rows(preamble, &all[i], nullptr, 0);
        text_print(preamble, ")\n");
    }
    text_append(preamble, kernel->defines.data, kernel->defines.size);
    return text_status(preamble);
}

/* Without it the kernel gets a copy in local memory, where TMA faults. No type shows that. */
static lt_status check_grid_constants(const lt_kernel *kernel, const signature *types,
                                      int *culprit) {
    const kernel_definition *own = definitions_find(&kernel->definitions, kernel->name);
    for (*culprit = 0; *culprit < kernel->named_count; ++*culprit)
        if (types->parameters[*culprit].kind == LT_PARAMETER_TENSOR_MAP &&
            !own->grid_constant[*culprit])
            return FAIL(LT_ERROR_COMPILE, "declare a tensor map as const __grid_constant__");
    *culprit = -1;
    return LT_OK;
}

/* A variant is kept only once its signature has accepted the arguments that it was made for. */
static lt_status accept_variant(lt_kernel *kernel, const variant *made, const lt_value *values,
                                int count, int *culprit) {
    if (kernel->named_count >= 0 && kernel->named_count != made->built->types.count) {
        if (kernel->uses_alignment)
            return FAIL(LT_ERROR_COMPILE, "LT_ALIGN needs each parameter written out, and a macro "
                                          "or a pack in this kernel's list hides some");
        kernel->named_count = -1;
    }
    LT_TRY(check_grid_constants(kernel, &made->built->types, culprit));
    packed_arguments packed;
    LT_TRY(arguments_pack(&made->built->types, kernel->context, values, count, &packed, culprit));
    return text_push(&kernel->variants, made, sizeof *made);
}

static lt_status add_variant(lt_kernel *kernel, const uint8_t *alignments, const lt_value *values,
                             int count, int *culprit) {
    packed_arguments packed;
    if (lt_variant_count(kernel) > 0)
        LT_TRY(arguments_pack(&variants_of(kernel)->built->types, kernel->context, values, count,
                              &packed, culprit));
    SCOPED_TEXT preamble = {};
    variant made = {};
    memcpy(made.alignments, alignments, count);
    LT_TRY(write_preamble(kernel, alignments, count, &preamble));
    LT_TRY(function_build(kernel->context, &kernel->sources, preamble.data, kernel->name,
                          &made.built));
    lt_status status = accept_variant(kernel, &made, values, count, culprit);
    if (status != LT_OK) object_release(kernel->context, &made.built->object);
    return status;
}

static lt_status measure(const lt_kernel *kernel, const lt_value *value, uint8_t *alignment) {
    *alignment = kernel->max_align;
    if (value->kind != LT_VALUE_TENSOR) return LT_OK;
    LT_TRY(tensor_check(value->tensor, kernel->context));
    if (!kernel->strided && !lt_is_contiguous(value->tensor))
        return BAD_ARGUMENT("the tensor is not contiguous: pass x:contiguous(), "
                            "or declare the kernel strided and pass it the strides");
    *alignment = min64(lt_alignment(value->tensor), kernel->max_align);
    return LT_OK;
}

static lt_status launch(lt_kernel *kernel, const lt_launch_shape *shape, lt_stream *stream,
                        const lt_value *values, int count, int *culprit) {
    if (count < 0 || count > LT_MAX_ARGUMENTS)
        return BAD_ARGUMENT("expected at most %d arguments, got %d", LT_MAX_ARGUMENTS, count);
    if (stream->context != kernel->context)
        return BAD_ARGUMENT("the stream belongs to another context");
    LT_TRY(launch_shape_check(&kernel->context->facts, shape));
    uint8_t alignments[LT_MAX_ARGUMENTS];
    for (*culprit = 0; *culprit < count; ++*culprit)
        LT_TRY(measure(kernel, &values[*culprit], &alignments[*culprit]));
    *culprit = -1;

    int found = 0, known = lt_variant_count(kernel);
    while (found < known && memcmp(variants_of(kernel)[found].alignments, alignments, count) != 0)
        found++;
    if (found == known) LT_TRY(add_variant(kernel, alignments, values, count, culprit));
    return function_launch(variants_of(kernel)[found].built, shape, stream, values, count, culprit);
}

lt_status lt_launch(lt_kernel *kernel, const lt_launch_shape *shape, lt_stream *stream,
                    const lt_value *arguments, int32_t count) {
    int culprit = -1;
    lt_status status = launch(kernel, shape, stream ? stream : kernel->context->current, arguments,
                              count, &culprit);
    if (status == LT_OK || culprit < 0) return status;
    const char *name = lt_parameter_name(kernel, culprit);
    if (name) error_prefix("argument %d (%s): ", culprit + 1, name);
    else error_prefix("argument %d: ", culprit + 1);
    return status;
}

static const variant *variant_at(const lt_kernel *kernel, int32_t index) {
    return index >= 0 && index < lt_variant_count(kernel) ? &variants_of(kernel)[index] : nullptr;
}

int32_t lt_variant_alignment(const lt_kernel *kernel, int32_t index, int32_t position) {
    const variant *chosen = variant_at(kernel, index);
    if (!chosen || position < 0 || position >= chosen->built->types.count) return 0;
    bool is_pointer = chosen->built->types.parameters[position].kind == LT_PARAMETER_POINTER;
    return is_pointer ? chosen->alignments[position] : 0;
}

lt_status lt_variant_report(lt_kernel *kernel, int32_t index, lt_report *report) {
    const variant *chosen = variant_at(kernel, index);
    if (!chosen) return BAD_ARGUMENT("there is no variant %d", index);
    return function_report(kernel->context, chosen->built, &kernel->sources, report);
}

int32_t lt_parameter_count(const lt_kernel *kernel) {
    return lt_variant_count(kernel) ? variants_of(kernel)->built->types.count
                                    : (int32_t)max64(kernel->named_count, 0);
}

const char *lt_parameter_name(const lt_kernel *kernel, int32_t position) {
    return position >= 0 && position < kernel->named_count ? kernel->parameter_names[position]
                                                           : nullptr;
}

uint64_t lt_kernel_digest(const lt_kernel *kernel) {
    uint64_t digest = XXH3_64bits_withSeed(kernel->name, strlen(kernel->name), kernel->max_align);
    digest = XXH3_64bits_withSeed(kernel->defines.data, kernel->defines.size, digest);
    for (int file = 0; file < sources_count(&kernel->sources); file++) {
        const char *contents = sources_files(&kernel->sources)[file].contents;
        digest = XXH3_64bits_withSeed(contents, strlen(contents), digest);
    }
    return digest;
}
