# The benchmark programs. None is part of `all`: name the ones that you want. They land beside `heddle`.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(bench_select select.cpp)
target_link_libraries(bench_select PRIVATE heddle_core)

add_executable(hopper_fit hopper/fit.cpp)
target_link_libraries(hopper_fit PRIVATE heddle_core)

find_package(CUDAToolkit QUIET)
if(NOT TARGET CUDA::cublasLt OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  return()
endif()

# nvcc is called directly, because enabling CMake's CUDA language would add seconds to every configuration.
foreach(source hopper/sweep_data.cu hopper/cublaslt.cu)
  cmake_path(GET source STEM name)
  add_custom_command(OUTPUT ${name}.o DEPENDS ${source} DEPFILE ${name}.d VERBATIM
                     COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -O2 -arch=sm_90 -Xcompiler -fPIC -MD -MF ${name}.d
                             -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}.o)
endforeach()

add_executable(hopper_sweep hopper/sweep.cpp hopper/race.cpp sweep_data.o cublaslt.o)
target_link_libraries(hopper_sweep PRIVATE heddle_core CUDA::cublasLt CUDA::cudart)
