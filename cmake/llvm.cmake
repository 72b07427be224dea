# heddle::llvm: LLVM's AMDGPU encoder, decoder and ELF reader, linked statically so that an installed
# Heddle needs no LLVM.
find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/llvm)
llvm_map_components_to_libnames(llvm_libraries amdgpuasmparser amdgpudisassembler amdgpudesc amdgpuinfo object)
add_library(heddle::llvm INTERFACE IMPORTED GLOBAL)
target_include_directories(heddle::llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(heddle::llvm INTERFACE ${llvm_libraries})
target_link_options(heddle::llvm INTERFACE LINKER:--gc-sections)
