// The part of the CUDA driver's interface that Heddle uses. The library is opened on first use, so Heddle
// builds and starts without it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace heddle::nvidia::cuda {

using Result = int;  // 0 is success
using Address = std::uint64_t;
using Context = struct OpaqueContext*;
using Library = struct OpaqueLibrary*;
using Function = struct OpaqueFunction*;  // a CUkernel, which runs in any context
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Graph = struct OpaqueGraph*;
using Node = struct OpaqueNode*;
using Replay = struct OpaqueReplay*;  // an instantiated graph

enum class DeviceAttribute : int {
  sms = 16,
  memory_khz = 36,
  memory_bus_bits = 37,
  l2_bytes = 38,
  major = 75,
  minor = 76,
};
enum class FunctionAttribute : int { max_dynamic_shared_bytes = 8, preferred_shared_percent = 9 };
enum class NodeType : int { kernel = 0 };
enum class CaptureStatus : int { none = 0, active = 1 };
enum class CaptureUpdate : unsigned { replace = 1 };
enum class CaptureMode : int { relaxed = 2 };
enum class MapElement : int { byte = 0, half_word = 1, word = 2, double_word = 4 };
enum class MapSwizzle : int { none = 0, bytes_64 = 2, bytes_128 = 3 };
enum class MapPromotion : int { bytes_128 = 2 };

// CUdevResource and CUexecAffinityParam, when they are asked for SMs.
struct SmResource {
  static constexpr int kType = 1;
  std::array<unsigned char, 96> header;
  unsigned sms;
  std::array<unsigned char, 44> rest;
};
struct SmAffinity {
  static constexpr int kType = 0;
  int type;
  unsigned sms;
};

struct LaunchAttribute {
  enum class Id : int { cluster_size = 4, dependent_launch = 6 } id;
  alignas(8) std::array<unsigned, 16> value;
};

// An edge of a graph.
struct Edge {
  enum class Port : std::uint8_t { finished = 0, released = 1, started = 2 } from = Port::finished;
  std::uint8_t to = 0;
  bool is_programmatic = false;  // the second kernel itself waits for the first to finish
  std::array<std::uint8_t, 5> reserved = {};
};

// A node has a CUfunction, or else a CUkernel.
struct KernelNode {
  void* function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** parameters;
  void** extra;
  Function kernel;
  Context context;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct Driver {
  int version;  // 12030 is CUDA 12.3

  Result (*init)(unsigned flags);
  Result (*error_text)(Result, const char**);
  Result (*device)(int* device, int ordinal);
  Result (*device_attribute)(int* value, DeviceAttribute, int device);
  Result (*retain_primary_context)(Context*, int device);
  Result (*current_context)(Context*);
  Result (*current_device)(int* device);
  Result (*stream_context)(Stream, Context*);
  Result (*context_id)(Context, std::uint64_t*);
  Result (*context_resource)(Context, SmResource*, int type);  // null before CUDA 12.4's green contexts
  Result (*current_affinity)(SmAffinity*, int type);           // fails outside MPS
  Result (*push_context)(Context);
  Result (*pop_context)(Context*);
  Result (*exchange_capture_mode)(CaptureMode*);
  Result (*is_capturing)(Stream, CaptureStatus*);
  // Those from here to `kernel_name` are null before CUDA 12.3, whose graphs have only plain edges.
  Result (*capture_info)(Stream, CaptureStatus*, std::uint64_t* id, Graph*, const Node** last_nodes,
                         const Edge** edges, std::size_t* count);
  Result (*set_last_nodes)(Stream, const Node*, const Edge*, std::size_t count, CaptureUpdate);
  Result (*node_type)(Node, NodeType*);
  Result (*kernel_node)(Node, KernelNode*);
  Result (*function_name)(const char**, void* function);
  Result (*kernel_name)(const char**, Function);
  Result (*load_library)(Library*, const void* image, void* jit_options, void** jit_values,
                         unsigned jit_count, void* options, void** values, unsigned count);
  Result (*library_function)(Function*, Library, const char* name);
  Result (*set_function_attribute)(FunctionAttribute, int value, Function, int device);
  Result (*resident_clusters)(int* count, Function, const LaunchConfig*);
  Result (*encode_tensor_map)(void* map, MapElement, unsigned rank, Address, const std::uint64_t* sizes,
                              const std::uint64_t* stride_bytes, const std::uint32_t* box,
                              const std::uint32_t* element_steps, int interleave, MapSwizzle, MapPromotion,
                              int fill_with_nan);
  Result (*launch)(const LaunchConfig*, Function, void** parameters, void** extra);
  Result (*synchronise)(Stream);
  Result (*allocate)(Address*, std::size_t bytes);
  Result (*release)(Address);
  Result (*copy_to_device)(Address, const void*, std::size_t bytes);
  Result (*copy_to_host)(void*, Address, std::size_t bytes);
  Result (*copy_on_device)(Address to, Address from, std::size_t bytes);
  Result (*fill)(Address, unsigned char, std::size_t bytes);

  Result (*create_stream)(Stream*, unsigned flags);
  Result (*destroy_stream)(Stream);
  Result (*begin_capture)(Stream, CaptureMode);
  Result (*end_capture)(Stream, Graph*);
  Result (*destroy_graph)(Graph);
  Result (*create_replay)(Replay*, Graph, std::uint64_t flags);
  Result (*launch_replay)(Replay, Stream);
  Result (*destroy_replay)(Replay);
  Result (*create_event)(Event*, unsigned flags);
  Result (*record_event)(Event, Stream);
  Result (*elapsed_milliseconds)(float*, Event begin, Event end);
  Result (*destroy_event)(Event);
};

// Throws a NoDevice that says what is missing on a machine without a driver or without a GPU.
const Driver& driver();

// Throws a DeviceError unless `result` is success. `action` completes "CUDA could not ...".
void check(Result result, std::string_view action);

}  // namespace heddle::nvidia::cuda
