set(SCENARIOS loss-accumulation handler-registration resume-on-device validation-buffers)

# A shared library, as a framework is: call sites then name the scenario's line and not the trainer's.
add_library(memcurve-trainer SHARED
  trainer/allocator.c trainer/autograd.c trainer/checkpoint.c trainer/data.c trainer/engine.c trainer/main.c
  trainer/model.c trainer/operations.c trainer/runtime.c trainer/tensor.c trainer/trainer.c)
target_include_directories(memcurve-trainer PUBLIC trainer)
target_link_libraries(memcurve-trainer PUBLIC memcurve-kernels)
add_dependencies(memcurve-trainer memcurve-backends)

# `memcurve list` shows the first line of each scenario's source.
set(catalogue "")
foreach(scenario ${SCENARIOS})
  add_executable(${scenario} ${scenario}.c)
  target_compile_options(${scenario} PRIVATE -g -fno-optimize-sibling-calls)
  target_link_libraries(${scenario} PRIVATE memcurve-trainer)
  set_target_properties(${scenario} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${MEMCURVE_LIB}/scenarios)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scenario}.c)
  file(STRINGS ${scenario}.c summary LIMIT_COUNT 1)
  string(SUBSTRING "${summary}" 3 -1 summary)
  string(APPEND catalogue "${scenario}\t${summary}\n")
endforeach()
file(WRITE ${MEMCURVE_LIB}/scenarios.tsv "${catalogue}")
configure_file(${PROJECT_SOURCE_DIR}/ci/limits.csv ${MEMCURVE_LIB}/limits.csv COPYONLY)

if(MEMCURVE_TESTS)
  add_subdirectory(tests)
endif()
