# The installed tree finds its parts by relative paths, so the folders are fixed and it can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS lunatile EXPORT lunatile LIBRARY DESTINATION lib)
if(TARGET lunatile_mpi)
  set_target_properties(lunatile_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS lunatile_mpi LIBRARY DESTINATION lib)
endif()
install(DIRECTORY core/include/ DESTINATION include)

install(DIRECTORY lua/lunatile DESTINATION share/lua/5.1 PATTERN init.lua EXCLUDE)
# LuaJIT's default path has ?.lua in more folders than it has ?/init.lua.
install(FILES lua/lunatile/init.lua DESTINATION share/lua/5.1 RENAME lunatile.lua)
install(FILES ${PROJECT_BINARY_DIR}/lua/lunatile/cdef.lua cmake/installed/location.lua
  DESTINATION share/lua/5.1/lunatile)
install(PROGRAMS cmake/installed/lunatile DESTINATION bin)
install(DIRECTORY scripts/bench scripts/peers examples docs DESTINATION share/lunatile
  PATTERN __pycache__ EXCLUDE)

# An NVRTC that was fetched into the checkout would go when the checkout does.
cmake_path(IS_PREFIX PROJECT_SOURCE_DIR ${NVRTC_LIBRARY} NORMALIZE nvrtc_is_private)
if(nvrtc_is_private)
  cmake_path(GET NVRTC_LIBRARY PARENT_PATH nvrtc_folder)
  file(GLOB nvrtc_files ${nvrtc_folder}/libnvrtc.so.* ${nvrtc_folder}/libnvrtc-builtins.so.*)
  install(FILES ${nvrtc_files} DESTINATION lib/lunatile)
endif()

install(EXPORT lunatile NAMESPACE lunatile:: FILE lunatile-config.cmake
  DESTINATION lib/cmake/lunatile)
write_basic_package_version_file(lunatile-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/lunatile-config-version.cmake DESTINATION lib/cmake/lunatile)
configure_file(cmake/installed/lunatile.pc.in lunatile.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lunatile.pc DESTINATION lib/pkgconfig)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
include(CPack)
