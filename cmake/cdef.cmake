# Writes the Lua module that holds the public header's declarations.
execute_process(COMMAND ${COMPILER} -E -P -DLT_FFI ${HEADER}
  OUTPUT_VARIABLE declarations COMMAND_ERROR_IS_FATAL ANY)
file(WRITE ${OUTPUT} "-- Generated from lunatile.h.\nreturn [==[\n${declarations}]==]\n")
