add_executable(trainer-tests allocator_test.c autograd_test.c)
target_link_libraries(trainer-tests PRIVATE memcurve-trainer PkgConfig::Criterion)
memcurve_test(unit/trainer unit $<TARGET_FILE:trainer-tests> --jobs 1)

add_executable(replicas replicas.c)
target_link_libraries(replicas PRIVATE memcurve-trainer)
memcurve_test(trainer/replicas scenarios ${MPIEXEC_EXECUTABLE} -np 3 $<TARGET_FILE:replicas> --backend cpu --epochs 4)

add_executable(drip drip.c)
target_link_libraries(drip PRIVATE memcurve-trainer)

set(driver ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_scenarios.py)
foreach(scenario ${SCENARIOS})
  foreach(ranks 1 2 4)
    foreach(variant leaky fixed)
      memcurve_test(${scenario}/${variant}/${ranks} scenarios ${driver} ${scenario} ${variant} ${ranks})
    endforeach()
  endforeach()
endforeach()
memcurve_test(scenarios/options scenarios ${driver})

foreach(part twins adapter)
  memcurve_test(pytorch/${part} pytorch ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_pytorch_${part}.py -v)
endforeach()
