add_executable(simulate simulate.c synthetic.c)
target_link_libraries(simulate PRIVATE memcurve-core)
