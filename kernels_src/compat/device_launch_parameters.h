// Kernels need nothing from this header that is not built in.
