add_executable(bare_parse bare_parse.c)
target_link_libraries(bare_parse PRIVATE ${CSV_LIBRARY})
add_executable(malloc_loop malloc_loop.c)
target_link_libraries(malloc_loop PRIVATE Threads::Threads)
