/* Part of lunatile.h, which is the header to include. */

/* ---- Masked mode ---- */

/* The most frequent value along `dim` where `mask` (or NULL) is not 0, and its int64 count.
 * Ties give the smallest value. All NaNs are one value, the largest; -0 is 0. */
lt_status lt_mode(const lt_tensor *x, const lt_tensor *mask, int64_t dim, lt_tensor *values,
                  lt_tensor *counts);
lt_status lt_mode_reference(const lt_tensor *x, const lt_tensor *mask, int64_t dim,
                            lt_tensor *values, lt_tensor *counts);
lt_status lt_mode_explain(const lt_tensor *x, const lt_tensor *mask, int64_t dim, lt_plan *plan);

/* ---- Matmul ---- */

typedef enum lt_activation { LT_NO_ACTIVATION, LT_RELU, LT_GELU, LT_SILU } lt_activation;
typedef enum lt_matmul_method {
    LT_MATMUL_ANY,
    LT_MATMUL_PORTABLE,
    LT_MATMUL_WGMMA,
    LT_MATMUL_DIRECT
} lt_matmul_method;

/* Start from {.alpha = 1}: in every other field, 0 is the default. */
typedef struct lt_matmul_options {
    double alpha, beta;
    const lt_tensor *out, *bias;
    lt_dtype dtype; /* of the result; by default that of `out`, or else of the operands */
    lt_activation activation;
    bool tf32; /* rounds float32 operands to 11 bits, where that is faster */
    /* For experiments: these override the planner. */
    lt_matmul_method method;
    int32_t tile[2], cluster[2], splits;
} lt_matmul_options;

/* activation(alpha * a b + beta * out + bias), for [..., M, K] and [..., K, N]. `options` may be
 * NULL. `result` receives a reference to `out` or to a new tensor; with `out`, it may be NULL. */
lt_status lt_matmul(const lt_tensor *a, const lt_tensor *b, const lt_matmul_options *options,
                    lt_tensor *result);
/* Gives a new float64 tensor, and only reads `out`. */
lt_status lt_matmul_reference(const lt_tensor *a, const lt_tensor *b,
                              const lt_matmul_options *options, lt_tensor *result);
lt_status lt_matmul_explain(const lt_tensor *a, const lt_tensor *b,
                            const lt_matmul_options *options, lt_plan *plan);

/* ---- The delta rule ---- */

typedef enum lt_delta_rule { LT_DPLR, LT_GATED, LT_KDA } lt_delta_rule;
typedef enum lt_delta_method { LT_DELTA_ANY, LT_DELTA_CHUNKS, LT_DELTA_TOKENS } lt_delta_method;

/* What a forward call keeps for the backward one. Release `work`. */
typedef struct lt_delta_saved {
    lt_tensor work;
    char made_for[384];
} lt_delta_saved;

/* In every field after the rule, 0 is the default. */
typedef struct lt_delta_args {
    lt_delta_rule rule;
    const lt_tensor *q, *k, *v;
    const lt_tensor *a, *b; /* DPLR */
    const lt_tensor *gate;  /* logarithms; the gated rule may have none */
    const lt_tensor *beta;  /* gated and KDA */
    const lt_tensor *initial_state;
    /* The offsets of packed sequences, on the device or else on the host. */
    const lt_tensor *cu_seqlens;
    const int64_t *host_seqlens;
    int64_t host_seqlen_count;
    const double *scale; /* by default 1 / sqrt(K) */
    bool l2norm, inplace;
    /* For experiments: these override the planner. */
    lt_delta_method method;
    int32_t max_align, part_length;
    lt_delta_saved *saved;          /* NULL, or filled in by lt_delta for lt_delta_backward */
    const lt_tensor *d_o, *d_state; /* for lt_delta_backward; `d_state` may be NULL */
} lt_delta_args;

/* With `inplace`, `state` receives a reference to the initial state. A gate above 0, or bad offsets
 * on the device, make the next wait or read fail. */
lt_status lt_delta(const lt_delta_args *args, lt_tensor *output, lt_tensor *state);
/* Gives new float64 tensors, and only reads the initial state. */
lt_status lt_delta_reference(const lt_delta_args *args, lt_tensor *output, lt_tensor *state);

/* Each has its input's shape and dtype, or is zeroed if there is no such input. Release each. */
typedef struct lt_delta_gradients {
    lt_tensor q, k, v, a, b, gate, beta, initial_state;
} lt_delta_gradients;

/* Saved work that came from other values makes the next wait or read fail. */
lt_status lt_delta_backward(const lt_delta_args *args, lt_delta_gradients *gradients);
lt_status lt_delta_backward_reference(const lt_delta_args *args, lt_delta_gradients *gradients);
/* Stands for lt_delta_backward if there is a `d_o`. The workspace includes the saved work. */
lt_status lt_delta_explain(const lt_delta_args *args, lt_plan *plan);

/* ---- Groups of ranks. They last as long as the process, and one thread uses them all. ---- */

typedef struct lt_group lt_group;

/* The job that mpirun or srun started; alone, a group of one. Ranks wait `timeout` seconds for each
 * other: with 0, as before, or LUNATILE_COMM_TIMEOUT, or 300. */
lt_status lt_world(lt_context *context, double timeout, lt_group **world);
/* This rank's part when the group is cut into parts of `size` consecutive ranks. */
lt_status lt_tensor_parallel(lt_group *group, int32_t size, lt_group **part);
int32_t lt_group_rank(const lt_group *group);
int32_t lt_group_size(const lt_group *group);
/* In place, as one collective. `root` is a rank of this group. */
lt_status lt_broadcast(lt_group *group, const lt_tensor *const *tensors, int32_t count,
                       int32_t root);

/* ---- Sampling ---- */

/* Start from lt_sample_defaults(). An lt_value is a number, or a tensor with one for each sequence.
 */
typedef struct lt_sample_args {
    const lt_tensor *logits; /* [B, V]; for lt_verify, [B, K + 1, V] */
    lt_value temperature, top_k, top_p, min_p;
    lt_value repetition_penalty, frequency_penalty, presence_penalty;
    lt_value seed, position; /* LT_VALUE_NULL for none */
    const lt_tensor *prompt_tokens, *output_tokens, *allowed;
    int32_t logprobs; /* how many top ones; -1 for none at all */
    lt_group *group;
    /* For lt_verify, which updates the steps and the flags in place. */
    const lt_tensor *draft_tokens, *draft_probs, *step_idx, *stop_flags, *eos;
    lt_value max_len;
} lt_sample_args;

/* Release each. Those that the call does not produce are zeroed. */
typedef struct lt_sample_result {
    lt_tensor tokens, logprob, top_ids, top_logprobs, accept_num, step_idx, stop_flags;
} lt_sample_result;

lt_sample_args lt_sample_defaults(void);
lt_status lt_sample(const lt_sample_args *args, lt_sample_result *result);
lt_status lt_verify(const lt_sample_args *args, lt_sample_result *result);
/* These stand for lt_verify if there are draft tokens. The reference has its own random numbers. */
lt_status lt_sample_reference(const lt_sample_args *args, lt_sample_result *result);
lt_status lt_sample_distribution(const lt_sample_args *args, lt_tensor *probabilities);
lt_status lt_sample_explain(const lt_sample_args *args, lt_plan *plan);
