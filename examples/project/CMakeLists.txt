# A project of its own, which links anyverbs and tests itself with no hardware: see docs/install.md.
cmake_minimum_required(VERSION 3.20)
project(probe LANGUAGES C)

set(ANYVERBS_GIT_URL "" CACHE STRING "Fetch anyverbs from here, instead of finding it installed")
set(ANYVERBS_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
if(ANYVERBS_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(anyverbs GIT_REPOSITORY ${ANYVERBS_GIT_URL} GIT_TAG ${ANYVERBS_GIT_TAG})
  FetchContent_MakeAvailable(anyverbs)
else()
  find_package(anyverbs 0.1 REQUIRED)
endif()

add_executable(probe probe.c)
target_link_libraries(probe PRIVATE anyverbs::ibverbs)
install(TARGETS probe)

enable_testing()
add_test(NAME probe COMMAND anyverbs::anyverbs run --fabric probe -- $<TARGET_FILE:probe>)
