# The layers, lowest first (docs/architecture.md).
heddle_layer(support LINKS Threads::Threads)
target_link_libraries(heddle_support PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
heddle_layer(problem USES support)
heddle_layer(target USES problem)
heddle_layer(plan USES target)
heddle_layer(schedule USES support)
heddle_layer(hopper USES plan)
heddle_layer(select USES plan)
heddle_layer(tensile USES plan LINKS yaml-cpp)
if(HEDDLE_AMD)
  heddle_layer(amd USES plan schedule LINKS heddle::llvm)
  heddle_layer(emulator USES support LINKS heddle::llvm)
  # At -O2 g++ does not vectorise a loop over lanes, whose count it does not know.
  target_compile_options(heddle_emulator PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
  set(amd_layers amd emulator)
  target_link_libraries(heddle_select PUBLIC heddle_amd)  # to ask whether a large tile fits the registers
endif()
heddle_layer(runtime USES plan hopper select ${amd_layers} LINKS ${CMAKE_DL_LIBS})
target_compile_definitions(heddle_runtime PRIVATE HEDDLE_VERSION="${PROJECT_VERSION}")
heddle_layer(workflows USES plan runtime schedule tensile)
heddle_embed(heddle_workflows workflows/explain/page.html workflows/explain/page.css workflows/explain/page.js)

# Objects, since nothing refers to a command: each registers itself.
heddle_sources(commands cli)
add_library(heddle_cli OBJECT ${commands})
target_compile_definitions(heddle_cli PRIVATE HEDDLE_VERSION="${PROJECT_VERSION}")
heddle_link_layers(heddle_cli)
target_link_libraries(heddle_cli PRIVATE CLI11::CLI11)

add_executable(heddle main.cpp)
heddle_link_layers(heddle)
target_link_libraries(heddle PRIVATE heddle_cli)
set_target_properties(heddle PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(products heddle)

# TensileLite's programs are links to it.
foreach(alias Tensile TensileCreateLibrary)
  file(CREATE_LINK heddle ${PROJECT_BINARY_DIR}/${alias} SYMBOLIC)
  list(APPEND tensile_aliases ${PROJECT_BINARY_DIR}/${alias})
endforeach()
set(tensile_aliases ${tensile_aliases} PARENT_SCOPE)

heddle_sources(c_interface capi)
add_library(heddle_library SHARED ${c_interface})
heddle_link_layers(heddle_library)
target_include_directories(heddle_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(heddle_library PRIVATE HEDDLE_VERSION="${PROJECT_VERSION}")
target_link_options(heddle_library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.map)
set_target_properties(heddle_library PROPERTIES OUTPUT_NAME heddle EXPORT_NAME heddle
                      SOVERSION ${PROJECT_VERSION_MAJOR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(products heddle_library)

add_executable(bench_select EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/select.cpp)
target_link_libraries(bench_select PRIVATE heddle_select)
set_target_properties(bench_select PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
