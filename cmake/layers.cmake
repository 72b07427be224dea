# The sources under `folder`. Those in a subfolder named amd/ need LLVM and go with HEDDLE_AMD.
function(heddle_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  if(NOT HEDDLE_AMD)
    list(FILTER sources EXCLUDE REGEX "/amd/")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# One folder of src/ as the static library heddle_<name>. USES names the layers below it, LINKS the
# outside libraries.
function(heddle_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LINKS")
  heddle_sources(sources ${name})
  if(NOT sources)
    add_library(heddle_${name} INTERFACE)
    return()
  endif()
  list(TRANSFORM layer_USES PREPEND heddle_)
  add_library(heddle_${name} STATIC ${sources})
  target_include_directories(heddle_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(heddle_${name} PUBLIC HEDDLE_AMD=$<BOOL:${HEDDLE_AMD}>)
  target_link_libraries(heddle_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LINKS})
  set_property(GLOBAL APPEND PROPERTY heddle_layers ${name})
endfunction()

# Links a program or a shared library against every layer.
function(heddle_link_layers target)
  get_property(layers GLOBAL PROPERTY heddle_layers)
  list(TRANSFORM layers PREPEND heddle_)
  target_link_libraries(${target} PRIVATE ${layers})
endfunction()
