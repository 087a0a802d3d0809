add_executable(trainer-tests allocator_test.c autograd_test.c)
target_link_libraries(trainer-tests PRIVATE memcurve-trainer PkgConfig::Criterion)
memcurve_test(unit/trainer unit $<TARGET_FILE:trainer-tests> --jobs 1)

add_executable(replicas replicas.c)
target_link_libraries(replicas PRIVATE memcurve-trainer)
memcurve_test(trainer/replicas scenarios ${MPIEXEC_EXECUTABLE} -np 3 $<TARGET_FILE:replicas> --backend cpu --epochs 4)
