set(agent_parts accounts borrowed budget counters frame_rules gauge heap helper hooks lines mappings marks objects
  own_stack peaks python python_api readable references resizing rises sampler self slow_readings stacks standstill
  tracker unwind)
list(TRANSFORM agent_parts REPLACE "(.+)" "../agent/\\1.c")
set(renamed malloc free calloc realloc memalign aligned_alloc posix_memalign valloc pvalloc mmap mmap64 munmap mremap
  dlsym)
list(TRANSFORM renamed REPLACE "(.+)" "\\1=agent_\\1")
add_library(raced-agent OBJECT ${agent_parts})
target_compile_definitions(raced-agent PRIVATE ${renamed})
target_compile_options(raced-agent PUBLIC -O1 -fsanitize=thread)
target_link_libraries(raced-agent PUBLIC memcurve-marks Threads::Threads -fsanitize=thread)
add_executable(races races.c)
target_include_directories(races PRIVATE ..)
target_link_libraries(races PRIVATE raced-agent)
memcurve_test(unit/agent-races unit ${MEMCURVE_FIXED_LAYOUT} $<TARGET_FILE:races>)

test_job(keeper-static keeper.c -static)
target_compile_definitions(keeper-static PRIVATE MEMCURVE_DISABLE)
test_job(keeper-asan keeper.c -fsanitize=address)
test_job(rogue rogue.c)
target_include_directories(rogue PRIVATE ..)
test_job(objects objects.cpp -std=c++17)

add_library(deep MODULE jobs/libraries/deep.c)
target_compile_options(deep PRIVATE -fno-builtin)
set_target_properties(deep PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
test_job(cramped cramped.c -fno-omit-frame-pointer -fno-stack-protector)
target_link_options(cramped PRIVATE LINKER:-z,now) # binding at the first call takes more stack than it has
