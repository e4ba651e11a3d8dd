/* What the host tells the sampling kernels. */
#pragma once

enum {
    SAMPLE_RESIDENT_THREADS = 1024, /* on a multiprocessor, in blocks of any size */
    SAMPLE_ID_BITS = 22,
    SAMPLE_RUN = 128,       /* logits that eight lanes read at once */
    SAMPLE_SEGMENTS = 2048, /* at most, each of whole runs */
    SAMPLE_PROBES_EACH = 8, /* a thread's tokens, from which a large k's cut-off is estimated */
    SAMPLE_SHORT_LIST = 128,
    SAMPLE_LONGEST_LIST = 8832 /* a longer one would leave too little of the L1 cache */
};

/* The real ones come first. */
enum {
    SAMPLE_TEMPERATURE,
    SAMPLE_TOP_P,
    SAMPLE_MIN_P,
    SAMPLE_REPETITION,
    SAMPLE_FREQUENCY,
    SAMPLE_PRESENCE,
    SAMPLE_TOP_K,
    SAMPLE_SEED,
    SAMPLE_POSITION,
    SAMPLE_MAX_LEN,
    SAMPLE_SETTINGS
};

/* Numbers of any dtype, for each sequence. With `values` null, all are the constant. */
typedef struct sample_table {
    const void *values;
    long long stride, step; /* between sequences, and within one */
    int dtype, length;
    union {
        double real;
        long long integer;
    } constant;
} sample_table;

/* Between sequences, and between the places of one. */
typedef struct sample_strides {
    long long sequence, place;
} sample_strides;

typedef struct sample_job {
    int vocabulary, places; /* a row for each place of each sequence */
    int segments, runs_each;
    int cluster;
    int list_capacity; /* at least the probes of a block */
    int rows_at_once;  /* on the whole device */
    int seed_by_row;   /* one seed, and a stream for each sequence */
    int top_count;     /* of log-probabilities */
    int seen_words, count_slots;
    int *error;
    sample_strides logits, allowed, probs;
    sample_table settings[SAMPLE_SETTINGS];
    sample_table prompt, output, drafts, stopped, ends;
} sample_job;

#ifndef __CUDACC__
#define SAMPLE_FUNCTION static inline
#else
#define SAMPLE_FUNCTION __device__ inline
#endif

SAMPLE_FUNCTION bool sample_setting_is_valid(int setting, double value) {
    double largest = setting == SAMPLE_TOP_P || setting == SAMPLE_MIN_P ? 1 : 0x1.fffffep127;
    bool any_sign =
        setting == SAMPLE_FREQUENCY || setting == SAMPLE_PRESENCE || setting == SAMPLE_SEED;
    return value <= largest && value >= (any_sign                       ? -largest
                                         : setting == SAMPLE_REPETITION ? 0x1p-126
                                                                        : 0);
}
