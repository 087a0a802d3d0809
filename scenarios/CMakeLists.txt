set(SCENARIOS
  loss-accumulation handler-registration resume-on-device validation-buffers resume-host-growth late-oom
  nccl-group-calls communicator-churn worker-copy-on-write worker-descriptors checkpoint-staging device-fragmentation
  rank-zero-logging steady gc-sawtooth mapped-dataset bounded-cache)

# A shared library, as a framework is: call sites then name the scenario's line and not the trainer's.
file(GLOB trainer_sources CONFIGURE_DEPENDS trainer/*.c)
add_library(memcurve-trainer SHARED ${trainer_sources})
target_include_directories(memcurve-trainer PUBLIC trainer)
target_link_libraries(memcurve-trainer PUBLIC memcurve-kernels)
add_dependencies(memcurve-trainer memcurve-backends)

# A scenario's line of the catalogue is read off its source: its first line, whether it has variants, its twist, and
# the number of the line that is marked as the one that allocates.
function(memcurve_catalogue_entry scenario result)
  file(READ ${scenario}.c source)
  string(REGEX MATCH "^/\\* ([^\n]*)" unused "${source}")
  set(entry "${scenario}\t${CMAKE_MATCH_1}\t")
  if(source MATCHES "->leaky")
    string(APPEND entry variants)
  endif()
  set(twist "")
  if(source MATCHES "trainer_with\\(trainer, \"([a-z-]+)\"")
    set(twist ${CMAKE_MATCH_1})
  endif()
  set(line 0)
  string(FIND "${source}" "/* allocates */" mark)
  if(mark GREATER 0)
    string(SUBSTRING "${source}" 0 ${mark} before)
    string(REGEX REPLACE "[^\n]" "" newlines "\n${before}")
    string(LENGTH "${newlines}" line)
  endif()
  set(${result} "${entry}\t${twist}\t${line}\n" PARENT_SCOPE)
endfunction()

add_custom_target(memcurve-scenarios)
set(catalogue "")
foreach(scenario ${SCENARIOS})
  set(target memcurve-${scenario})
  add_executable(${target} ${scenario}.c)
  target_compile_options(${target} PRIVATE -g -fno-optimize-sibling-calls)
  target_link_libraries(${target} PRIVATE memcurve-trainer)
  add_dependencies(memcurve-scenarios ${target})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/..")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${scenario} RUNTIME_OUTPUT_DIRECTORY ${MEMCURVE_LIB}/scenarios)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scenario}.c)
  memcurve_catalogue_entry(${scenario} entry)
  string(APPEND catalogue "${entry}")
endforeach()
file(WRITE ${MEMCURVE_LIB}/scenarios.tsv "${catalogue}")
configure_file(${PROJECT_SOURCE_DIR}/ci/limits.csv ${MEMCURVE_LIB}/limits.csv COPYONLY)

# Where the build found NCCL is the last place that is searched for it.
if(NCCL_LIBRARY)
  get_filename_component(MEMCURVE_NCCL_FOLDER ${NCCL_LIBRARY} DIRECTORY)
  set_target_properties(memcurve-nccl-group-calls PROPERTIES
    BUILD_RPATH ${MEMCURVE_NCCL_FOLDER} INSTALL_RPATH "$ORIGIN/..;${MEMCURVE_NCCL_FOLDER}")
endif()

set(MEMCURVE_SCENARIOS ${SCENARIOS} PARENT_SCOPE)
if(MEMCURVE_TESTS)
  add_subdirectory(tests)
endif()
