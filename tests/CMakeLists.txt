# One program a layer, test_<layer>, from the C++ files in the folder of that name.
find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

get_property(layers GLOBAL PROPERTY heddle_layers)
foreach(layer ${layers})
  heddle_sources(sources ${layer})
  if(sources)
    add_executable(test_${layer} ${sources})
    target_compile_options(test_${layer} PRIVATE -O0)  # halves the build; the code under test is optimised
    set_target_properties(test_${layer} PROPERTIES UNITY_BUILD_MODE GROUP)
    target_include_directories(test_${layer} PRIVATE .)
    target_link_libraries(test_${layer} PRIVATE heddle_${layer} GTest::gmock GTest::gtest_main rapidcheck)
    add_test(NAME ${layer} COMMAND test_${layer} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${layer} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
  endif()
endforeach()
