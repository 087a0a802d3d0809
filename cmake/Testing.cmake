# What all tests share.
pkg_check_modules(Criterion REQUIRED IMPORTED_TARGET criterion)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(MEMCURVE_TEST_ENVIRONMENT
  MEMCURVE_BUILD=${PROJECT_BINARY_DIR}
  MEMCURVE_MPIRUN=${MPIEXEC_EXECUTABLE}
  MEMCURVE_TORCH_PYTHON=${MEMCURVE_TORCH_PYTHON}
  PYTHONPATH=${PROJECT_SOURCE_DIR}/harness/tests
  PYTHONDONTWRITEBYTECODE=1)
file(STRINGS ${PROJECT_SOURCE_DIR}/ci/loopback.env loopback REGEX "^[A-Z]")
list(APPEND MEMCURVE_TEST_ENVIRONMENT ${loopback})

# memcurve_test(NAME LABEL COMMAND...): exit status 77 counts as skipped.
function(memcurve_test name label)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT "${MEMCURVE_TEST_ENVIRONMENT};MEMCURVE_TEST_LABEL=${label}")
endfunction()

add_library(sanitized INTERFACE)
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(sanitized INTERFACE -O1 ${sanitizers})
target_link_options(sanitized INTERFACE ${sanitizers})

# Older sanitizers cannot start where the kernel spreads addresses widely, so their tests go without that if they may.
execute_process(COMMAND setarch ${CMAKE_SYSTEM_PROCESSOR} -R true RESULT_VARIABLE refused ERROR_QUIET)
if(refused EQUAL 0)
  set(MEMCURVE_FIXED_LAYOUT setarch ${CMAKE_SYSTEM_PROCESSOR} -R)
endif()
