if(NOT TARGET ibverbs)
  return()
endif()

foreach(name buffers counters sharing)
  add_executable(example_${name} ${name}.c setup.c)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE ibverbs)
endforeach()
