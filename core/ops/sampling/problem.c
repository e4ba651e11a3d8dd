#include "ops/sampling/problem.h"

#include <inttypes.h>

#include "runtime/util.h"

enum { LARGEST_VOCABULARY = 1 << SAMPLE_ID_BITS, MOST_ROWS = 1 << 27, LONGEST_HISTORY = 1 << 24 };

static const struct {
    const char *name, *range;
} described[SAMPLE_SETTINGS] = {{"temperature", "a finite 0 or more"},
                                {"top_p", "0 to 1"},
                                {"min_p", "0 to 1"},
                                {"repetition_penalty", "a positive number"},
                                {"frequency_penalty", "a finite number"},
                                {"presence_penalty", "a finite number"},
                                {"top_k", "0 or more"},
                                {"seed", "an integer"},
                                {"position", "0 or more"},
                                {"max_len", "0 or more"}};

lt_sample_args lt_sample_defaults() {
    lt_value none = tensor_value(nullptr), zero = real_value(0), one = real_value(1);
    return (lt_sample_args){.temperature = one,
                            .top_k = zero,
                            .top_p = one,
                            .min_p = zero,
                            .repetition_penalty = one,
                            .frequency_penalty = zero,
                            .presence_penalty = zero,
                            .seed = none,
                            .position = none,
                            .max_len = none,
                            .logprobs = -1};
}

lt_status sample_setting_check(int setting, double value) {
    if (sample_setting_is_valid(setting, value)) return LT_OK;
    return BAD_ARGUMENT("%s: expected %s, got %g", described[setting].name,
                        described[setting].range, value);
}

static bool is_integer(lt_dtype dtype) { return !lt_dtype_is_float(dtype) && dtype != LT_BOOL; }
static bool is_number(lt_dtype dtype) { return dtype != LT_BOOL; }
static bool is_logit(lt_dtype dtype) { return lt_dtype_is_float(dtype) && dtype != LT_FLOAT64; }
static bool is_int32(lt_dtype dtype) { return dtype == LT_INT32; }
static bool is_int64(lt_dtype dtype) { return dtype == LT_INT64; }
static bool is_bool(lt_dtype dtype) { return dtype == LT_BOOL; }

/* An absent tensor passes. A size of -1 stands for any. */
static lt_status check_tensor(const sample_problem *p, const char *name, const lt_tensor *x,
                              bool (*suits)(lt_dtype), const char *dtypes, lt_shape shape) {
    if (!x) return LT_OK;
    LT_TRY_IN(tensor_check(x, tensor_context(p->args.logits)), "%s: ", name);
    if (!suits(x->type))
        return BAD_ARGUMENT("%s: expected %s, got %s", name, dtypes, lt_dtype_name(x->type));
    int last = shape.rank - 1;
    if (shape.size[last] < 0)
        shape.size[last] =
            x->dims.rank ? min64(x->dims.size[x->dims.rank - 1], LONGEST_HISTORY) : 1;
    if (shapes_equal(&x->dims, &shape)) return LT_OK;
    return BAD_ARGUMENT("%s: expected the shape %s, got %s", name, shape_show(&shape).text,
                        shape_show(&x->dims).text);
}

static lt_status check_setting(sample_problem *p, int setting) {
    lt_value *value = &p->settings[setting];
    const char *name = described[setting].name;
    bool real = setting < SAMPLE_TOP_K;
    if (value->kind == LT_VALUE_TENSOR)
        return check_tensor(p, name, value->tensor, real ? is_number : is_integer,
                            real ? "numbers" : "integers", vector_shape(p->sequences));
    if (value->kind == LT_VALUE_BOOLEAN)
        return BAD_ARGUMENT("%s: expected a number or a tensor, got a boolean", name);
    lt_value number = {.kind = real ? LT_VALUE_REAL : LT_VALUE_INTEGER, .natural = value->natural};
    if (setting != SAMPLE_SEED || value->kind != LT_VALUE_UNSIGNED)
        LT_TRY_IN(element_encode(value, real ? LT_FLOAT64 : LT_INT64, &number.natural),
                  "%s: ", name);
    *value = number;
    return sample_setting_check(setting, real ? number.real : (double)number.integer);
}

static bool differs(const lt_value *setting, double neutral) {
    return setting->kind == LT_VALUE_TENSOR || setting->real != neutral;
}

static lt_status check_settings(sample_problem *p) {
    const lt_sample_args *args = &p->args;
    p->seeded = args->seed.kind != LT_VALUE_NULL;
    bool placed = args->position.kind != LT_VALUE_NULL;
    if (p->seeded && !placed && !args->step_idx)
        return BAD_ARGUMENT("a seed needs a position%s, or every step would draw the same number",
                            p->verifies ? " or step_idx" : "");
    lt_value given[] = {args->temperature,
                        args->top_p,
                        args->min_p,
                        args->repetition_penalty,
                        args->frequency_penalty,
                        args->presence_penalty,
                        args->top_k,
                        p->seeded ? args->seed : integer_value(0),
                        placed           ? args->position
                        : args->step_idx ? tensor_value(args->step_idx)
                                         : integer_value(0),
                        args->max_len.kind != LT_VALUE_NULL ? args->max_len
                                                            : integer_value(INT64_MAX)};
    for (int i = 0; i < SAMPLE_SETTINGS; i++) {
        p->settings[i] = given[i];
        LT_TRY(check_setting(p, i));
    }
    p->penalised = differs(&p->settings[SAMPLE_REPETITION], 1) ||
                   differs(&p->settings[SAMPLE_FREQUENCY], 0) ||
                   differs(&p->settings[SAMPLE_PRESENCE], 0);
    if (p->penalised && !args->prompt_tokens && !args->output_tokens && !p->verifies)
        return BAD_ARGUMENT("penalties need prompt_tokens or output_tokens");
    if (args->logprobs < -1 || args->logprobs > SAMPLE_SHORT_LIST)
        return BAD_ARGUMENT("logprobs: expected 0 to %d, got %d", SAMPLE_SHORT_LIST,
                            args->logprobs);
    return LT_OK;
}

static lt_status check_drafts(const sample_problem *p) {
    const lt_sample_args *args = &p->args;
    if (!p->verifies) {
        bool stray = args->draft_tokens || args->draft_probs || args->step_idx ||
                     args->stop_flags || args->eos || args->max_len.kind != LT_VALUE_NULL;
        return stray ? BAD_ARGUMENT("drafts, steps and stops are for lt_verify") : LT_OK;
    }
    lt_shape each = vector_shape(p->sequences);
    LT_TRY_IN(tensor_check(args->draft_tokens, nullptr), "draft_tokens: ");
    LT_TRY(check_tensor(p, "draft_tokens", args->draft_tokens, is_integer, "integers",
                        (lt_shape){2, {p->sequences, p->places - 1}}));
    LT_TRY(check_tensor(p, "draft_probs", args->draft_probs, is_logit,
                        "float16, bfloat16 or float32",
                        (lt_shape){3, {p->sequences, p->places - 1, p->vocabulary}}));
    LT_TRY(check_tensor(p, "step_idx", args->step_idx, is_int64, "int64", each));
    LT_TRY(check_tensor(p, "stop_flags", args->stop_flags, is_bool, "bool", each));
    if (args->step_idx) LT_TRY_IN(tensor_check_writable(args->step_idx), "step_idx: ");
    if (args->stop_flags) LT_TRY_IN(tensor_check_writable(args->stop_flags), "stop_flags: ");
    return check_tensor(p, "eos", args->eos, is_integer, "integers", vector_shape(-1));
}

lt_status sample_problem_check(const lt_sample_args *args, bool verifies, sample_problem *p) {
    LT_TRY_IN(tensor_check(args ? args->logits : nullptr, nullptr), "logits: ");
    const lt_shape *shape = &args->logits->dims;
    int last = verifies ? 2 : 1;
    if (shape->rank != last + 1 || shape->size[last] > LARGEST_VOCABULARY ||
        (verifies && shape->size[1] == 0))
        return BAD_ARGUMENT("logits: expected the shape %s with V up to 2^22, got %s",
                            verifies ? "[B, K + 1, V]" : "[B, V]", shape_show(shape).text);
    *p = (sample_problem){.args = *args,
                          .verifies = verifies,
                          .sequences = shape->size[0],
                          .places = verifies ? shape->size[1] : 1,
                          .vocabulary = shape->size[last],
                          .rows = shape_without(shape, last)};
    if (shape_numel(&p->rows) > MOST_ROWS)
        return BAD_ARGUMENT("logits: expected at most 2^27 rows, got %" PRId64,
                            shape_numel(&p->rows));
    LT_TRY(
        check_tensor(p, "logits", args->logits, is_logit, "float16, bfloat16 or float32", *shape));
    lt_shape words = *shape, history = {2, {p->sequences, -1}};
    words.size[last] = ceil_div(p->vocabulary, 32);
    LT_TRY(check_tensor(p, "allowed", args->allowed, is_int32, "int32", words));
    LT_TRY(check_tensor(p, "prompt_tokens", args->prompt_tokens, is_integer, "integers", history));
    LT_TRY(check_tensor(p, "output_tokens", args->output_tokens, is_integer, "integers", history));
    LT_TRY(check_drafts(p));
    return check_settings(p);
}
