/* What mpirun or srun says of this process, without starting MPI. */
#include "runtime/context.h"
#include "runtime/util.h"

launcher_place launcher_place_read() {
    static const char *const names[][3] = {
        {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"},
        {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID"},
        {"PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID"}};
    for (int i = 0; i < COUNT_OF(names); i++) {
        int numbers[3];
        for (int j = 0; j < 3; j++)
            numbers[j] = (int)strtol(setting(names[i][j]) ?: "0", nullptr, 10);
        if (numbers[0] > 0) return (launcher_place){numbers[0], numbers[1], numbers[2]};
    }
    return (launcher_place){1, 0, 0};
}
