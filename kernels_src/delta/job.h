/* What the host tells the delta-rule kernels. */
#pragma once

enum { DELTA_Q, DELTA_K, DELTA_V, DELTA_A, DELTA_B, DELTA_GATE, DELTA_BETA, DELTA_INPUTS };

enum {
    DELTA_CHUNK = 16,
    DELTA_SAVED_EVERY = 2 * DELTA_CHUNK, /* tokens between the states kept for the backward pass */
    DELTA_PREPARING_WARPS = 8,
    DELTA_BACKWARD_PREPARING_WARPS = 4,
    DELTA_TOKEN_THREADS = 128,
    DELTA_ROW_THREADS = 64,
    DELTA_TOTAL_THREADS = 256,
    DELTA_SCAN_THREADS = 256,
    DELTA_SCAN_COLUMNS = 16
};

#define DELTA_NORM_EPSILON 1e-6f

/* A sequence, or a part of one that was cut to fill the chip. */
typedef struct delta_piece {
    int sequence; /* -1 for an unused entry */
    int begin, length;
    int cut; /* its place among the parts, where those of one sequence follow each other; or -1 */
    int first, last;
    int refused; /* a gate in this part was above 0 */
} delta_piece;

typedef struct delta_strides {
    long long batch, token, head;
} delta_strides;

typedef struct delta_job {
    int heads, group; /* value heads, and how many share a head of q and k */
    int tokens, packed;
    int cuts;    /* entries in the table of parts */
    int replays; /* this launch runs the parts again, from their true states */
    float scale;
    int *error;
    /* A state's batch is its sequence. In the backward pass, `final` is that state's gradient. */
    delta_strides of[DELTA_INPUTS], initial, final, d_o;
} delta_job;
