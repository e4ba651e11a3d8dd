// Follows the source, and points the simulator to the chosen kernel.
sim_module lt_sim_module = lt::sim::entry<&LT_KERNEL>::module;
char *lt_sim_signature = &lt::detail::signature_symbol<LT_SIGNATURE(LT_KERNEL)>;
