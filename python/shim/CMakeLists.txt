# The shim for each PyTorch in HEDDLE_TORCH, as heddle/_shim_<major>_<minor>.so. Without a shim for the PyTorch
# at hand, heddle.enable() goes through torch.library.
set(HEDDLE_TORCH AUTO CACHE STRING "The folders of the torch packages to build shims for; AUTO is Python's own")
set(newest_tried 2.16)

set(torch_folders ${HEDDLE_TORCH})
if(HEDDLE_TORCH STREQUAL AUTO)
  # PyTorch's own CMake package needs a CUDA toolkit, and importing it takes seconds.
  execute_process(COMMAND ${Python_EXECUTABLE} -c
                          "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
                  OUTPUT_VARIABLE torch_folders OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
elseif(NOT HEDDLE_TORCH)
  set(torch_folders)
endif()

foreach(folder ${torch_folders})
  file(STRINGS ${folder}/version.py version REGEX "^__version__")
  string(REGEX MATCH "[0-9]+\\.[0-9]+" version "${version}")
  # 2.9 is the first that lets an override call the kernel that it replaces.
  if(version VERSION_LESS 2.9)
    message(STATUS "No shim is built for PyTorch ${version}")
    continue()
  endif()
  set(includes ${folder}/include ${folder}/include/torch/csrc/api/include)
  # A later PyTorch may have changed what the shim uses, and that must not fail the whole build.
  if(version VERSION_GREATER newest_tried)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    try_compile(shim_fits_${version} SOURCES ${CMAKE_CURRENT_SOURCE_DIR}/shim.cpp
                CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/src;${includes}"
                COMPILE_DEFINITIONS -DAT_PER_OPERATOR_HEADERS)
    if(NOT shim_fits_${version})
      message(WARNING "The shim does not compile against PyTorch ${version}, so it is left out")
      continue()
    endif()
  endif()
  string(REPLACE . _ version ${version})
  set(shim heddle_shim_${version})
  add_library(${shim} MODULE shim.cpp)
  target_include_directories(${shim} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${shim} SYSTEM PRIVATE ${includes})
  target_compile_definitions(${shim} PRIVATE AT_PER_OPERATOR_HEADERS)
  # PyTorch is loaded before the shim is, so the shim names its libraries and no path to them.
  target_link_directories(${shim} PRIVATE ${folder}/lib)
  target_link_libraries(${shim} PRIVATE c10 torch_cpu ${CMAKE_DL_LIBS})
  set_target_properties(${shim} PROPERTIES PREFIX "" OUTPUT_NAME _shim_${version} LIBRARY_OUTPUT_DIRECTORY ${package}
                                           UNITY_BUILD OFF SKIP_BUILD_RPATH ON)
  install(TARGETS ${shim} LIBRARY DESTINATION heddle COMPONENT python EXCLUDE_FROM_ALL)
  add_dependencies(heddle_python ${shim})
endforeach()
