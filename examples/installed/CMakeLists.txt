# Builds ../mode.c against an installed lunatile:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/mode
cmake_minimum_required(VERSION 4.4)
project(mode LANGUAGES C)

find_package(lunatile 0.1 REQUIRED)
add_executable(mode ../mode.c)
target_link_libraries(mode PRIVATE lunatile::lunatile)
