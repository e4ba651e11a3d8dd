# Writes the Lua module that holds the public header's declarations and the library's path.
execute_process(COMMAND ${COMPILER} -E -P -DLT_FFI ${HEADER}
  OUTPUT_VARIABLE declarations COMMAND_ERROR_IS_FATAL ANY)
file(WRITE ${OUTPUT} "-- Generated from lunatile.h.\n"
  "return {\n  library = [==[${LIBRARY}]==],\n  declarations = [==[\n${declarations}]==],\n}\n")
