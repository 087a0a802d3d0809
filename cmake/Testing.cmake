# What all tests share.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(MEMCURVE_TEST_ENVIRONMENT
  MEMCURVE_BUILD=${PROJECT_BINARY_DIR}
  MEMCURVE_MPIRUN=${MPIEXEC_EXECUTABLE}
  MEMCURVE_TORCH_PYTHON=${MEMCURVE_TORCH_PYTHON}
  PYTHONPATH=${PROJECT_SOURCE_DIR}/harness/tests
  PYTHONDONTWRITEBYTECODE=1)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ci/loopback.env)
file(STRINGS ${PROJECT_SOURCE_DIR}/ci/loopback.env loopback REGEX "^[A-Z]")
list(APPEND MEMCURVE_TEST_ENVIRONMENT ${loopback})

# memcurve_test(NAME LABEL COMMAND...): exit status 77 counts as skipped.
#
# ci/test gives ctest four slots for each core. The harness's tests mostly wait for their jobs and take one slot, and
# the others compute and take two. Those that last longest start first, so that none is left to run alone at the end.
function(memcurve_test name label)
  set(slots 2)
  set(cost 1)
  if(label STREQUAL harness)
    set(slots 1)
    set(cost 4)
  elseif(label MATCHES "^(pytorch|long)$")
    set(cost 3)
  elseif(name MATCHES "^(scenarios/|stand-in/(backend|probes))|/(late-oom|worker-)")
    set(cost 2)
  endif()
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 600 PROCESSORS ${slots} COST ${cost}
    ENVIRONMENT "${MEMCURVE_TEST_ENVIRONMENT};MEMCURVE_TEST_LABEL=${label}")
endfunction()

# memcurve_python_tests(FOLDER LABEL [EXCEPTED_SCRIPT...]): each test_NAME.py becomes the test LABEL/NAME. Outside the
# long tests, test_pytorch_NAME.py becomes pytorch/NAME, with that label.
function(memcurve_python_tests folder label)
  file(GLOB scripts CONFIGURE_DEPENDS ${folder}/test_*.py)
  foreach(script ${scripts})
    get_filename_component(name ${script} NAME_WE)
    string(REGEX REPLACE "^test_" "${label}/" name ${name})
    string(REGEX REPLACE "^(harness|scenarios)/pytorch_" "pytorch/" name ${name})
    get_filename_component(group ${name} DIRECTORY)
    if(NOT script IN_LIST ARGN)
      memcurve_test(${name} ${group} ${Python3_EXECUTABLE} ${script} -v)
    endif()
  endforeach()
endfunction()

# It starts first and runs at the lowest priority, in the time that the other tests leave the cores idle.
if(MEMCURVE_LINT_TEST)
  add_test(NAME lint COMMAND chrt --idle 0 ${PROJECT_SOURCE_DIR}/ci/lint --built)
  set_tests_properties(lint PROPERTIES
    LABELS lint COST 5 TIMEOUT 3600 ENVIRONMENT MEMCURVE_BUILD_DIR=${PROJECT_BINARY_DIR})
endif()

add_library(sanitized INTERFACE)
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(sanitized INTERFACE -O0 -g1 ${sanitizers})
target_link_options(sanitized INTERFACE ${sanitizers})

# Older sanitizers cannot start where the kernel spreads addresses widely, so their tests go without that if they may.
execute_process(COMMAND setarch ${CMAKE_SYSTEM_PROCESSOR} -R true RESULT_VARIABLE refused ERROR_QUIET)
if(refused EQUAL 0)
  set(MEMCURVE_FIXED_LAYOUT setarch ${CMAKE_SYSTEM_PROCESSOR} -R)
endif()
