add_subdirectory(agent)

pkg_check_modules(Libraries REQUIRED IMPORTED_TARGET glib-2.0>=2.68 jansson>=2.11 libdw libelf)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS base/*.c judge/*.c launch/*.c probe/*.c report/*.c store/*.c)
# The page's style and script, as strings.
set(assets "")
foreach(asset chart.css page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/assets/${asset})
  file(READ report/assets/${asset} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  string(MAKE_C_IDENTIFIER ${asset} name)
  string(APPEND assets "const char ASSET_${name}[] = {${bytes}0};\n")
endforeach()
file(CONFIGURE OUTPUT assets.c CONTENT "${assets}")
list(APPEND core_sources ${CMAKE_CURRENT_BINARY_DIR}/assets.c)

add_library(memcurve-core STATIC ${core_sources})
target_include_directories(memcurve-core PUBLIC .)
target_compile_definitions(memcurve-core PUBLIC MEMCURVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(memcurve-core PUBLIC PkgConfig::Libraries ${CSV_LIBRARY} ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS} m)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(memcurve ${cli_sources})
target_link_libraries(memcurve PRIVATE memcurve-core)
set_target_properties(memcurve PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${MEMCURVE_BIN})
add_dependencies(memcurve memcurve-agent memcurve-agent-new memcurve-cupti)
add_custom_command(TARGET memcurve POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink memcurve ${MEMCURVE_BIN}/harness)

file(GLOB_RECURSE data RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS python/*.py)
foreach(file ${data} suppressions.csv)
  configure_file(${file} ${MEMCURVE_LIB}/${file} COPYONLY)
endforeach()

if(MEMCURVE_TESTS)
  add_subdirectory(tests)
endif()
