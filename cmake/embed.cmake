# Writes every file under ROOT into OUTPUT, as the table that core/jit/sources.h declares.
file(GLOB_RECURSE names RELATIVE ${ROOT} ${ROOT}/*)
set(rows "")
foreach(name IN LISTS names)
  file(READ ${ROOT}/${name} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND rows "    {\"${name}\", \"${escaped}\"},\n")
endforeach()
file(WRITE ${OUTPUT}
  "#include \"jit/sources.h\"\n\nconst embedded_file embedded_files[] = {\n${rows}    {0, 0}};\n")
