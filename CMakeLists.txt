cmake_minimum_required(VERSION 3.22)
project(memcurve VERSION 0.2.0 LANGUAGES C)

option(MEMCURVE_SCENARIOS "Build the scenarios when MPI and OpenBLAS are found" ON)
option(MEMCURVE_CUDA "Build the CUDA backend when the toolkit and NCCL are found" ON)
option(MEMCURVE_LONG_TESTS "Add the tests that take too long for every commit" OFF)
option(MEMCURVE_LINT_TEST "Add ci/lint as a test" OFF)
option(MEMCURVE_FUZZ "Build the fuzzer too, which needs clang" OFF)
option(MEMCURVE_COVERAGE "Count the lines that run in the code for GPUs" OFF)
option(MEMCURVE_WERROR "Treat compiler warnings as errors" OFF)
set(MEMCURVE_TORCH_PYTHON "" CACHE FILEPATH "A Python with PyTorch and its frameworks, for the pytorch tests")
set(MEMCURVE_NUMERIC_PACKAGES "" CACHE PATH "A folder with SciPy, pandas and Matplotlib, if the tests' Python lacks them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wvla;-Wno-unused-parameter>"
  "$<$<AND:$<COMPILE_LANGUAGE:C>,$<BOOL:${MEMCURVE_WERROR}>>:-Werror>")

# The program finds everything else from its own place, in ../lib/memcurve.
set(MEMCURVE_BIN ${PROJECT_BINARY_DIR}/bin)
set(MEMCURVE_LIB ${PROJECT_BINARY_DIR}/lib/memcurve)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${MEMCURVE_LIB})

if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2) # within another project, which has chosen none
endif()

include(cmake/Dependencies.cmake)

add_library(memcurve-marks INTERFACE)
add_library(memcurve::marks ALIAS memcurve-marks)
target_include_directories(memcurve-marks INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/harness/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(memcurve-marks INTERFACE ${CMAKE_DL_LIBS})

if(MEMCURVE_TESTS)
  enable_language(CXX)
  enable_testing()
  include(cmake/Testing.cmake)
endif()

configure_file(scenarios/catalogue.ini ${MEMCURVE_LIB}/catalogue.ini COPYONLY)
configure_file(ci/limits.csv ${MEMCURVE_LIB}/limits.csv COPYONLY)
if(MEMCURVE_HAS_SCENARIOS)
  add_subdirectory(kernels)
  add_subdirectory(scenarios)
endif()
add_subdirectory(harness)
if(MEMCURVE_TESTS)
  add_subdirectory(ci/benchmarks)
  include(cmake/GpuChecks.cmake)
endif()

include(cmake/RunPaths.cmake)
include(cmake/memcurveTesting.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()
