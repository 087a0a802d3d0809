# find_package(memcurve) gives memcurve_add_test(), memcurve::marks for memcurve.h, and memcurve::memcurve.
include(${CMAKE_CURRENT_LIST_DIR}/memcurveTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/memcurveTesting.cmake)
