find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
find_program(ANYVERBS_LOWDOWN lowdown)
if(NOT Python3_Interpreter_FOUND OR NOT ANYVERBS_LOWDOWN)
  message(STATUS "The man pages are left out: they need Python 3.10 and lowdown")
  return()
endif()

file(GLOB pages CONFIGURE_DEPENDS *.md)
file(GLOB_RECURSE headers ${PROJECT_SOURCE_DIR}/include/*.h)
set(output ${PROJECT_BINARY_DIR}/share/man)
add_custom_command(OUTPUT ${output}/man1/anyverbs.1 VERBATIM COMMENT "Making the man pages"
  COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/manual.py
          ${ANYVERBS_LOWDOWN} ${PROJECT_VERSION} ${output}
  DEPENDS manual.py ${pages} ${headers})
add_custom_target(man-pages ALL DEPENDS ${output}/man1/anyverbs.1)
install(DIRECTORY ${output}/ DESTINATION ${CMAKE_INSTALL_MANDIR})
