// The buffer_, global_, flat_ and scratch_ instructions: loads, stores and atomics, loads straight into the
// LDS and stores from it, and the cache controls.
#include <fmt/core.h>

#include <algorithm>

#include "emulator/checks/hazards.h"
#include "emulator/checks/uninitialised.h"
#include "emulator/isa/addressing.h"
#include "emulator/isa/transfer.h"
#include "emulator/machine/global_access.h"
#include "emulator/machine/workgroup.h"

namespace heddle::emulator {
namespace {

constexpr int kWidestFlag = 8;

struct Form {
  Segment segment;
  Width width;
  Addressing addressing;
  Coherence coherence;
  Operand data;  // in the asynchronous forms, each lane's LDS address
  std::optional<Transpose> transpose;
  Atomic atomic;
  bool returns = false;
  bool also_joins_lds_queue = false;
};

// One execution of an instruction: it computes each lane's address, then accesses that memory.
class VectorAccess {
 public:
  VectorAccess(Wave& wave, const Instruction& instruction, const Form& form)
      : wave_(wave),
        instruction_(instruction),
        form_(form),
        active_(form.transpose && wave.exec() != 0 ? low_bits(wave.lanes) : wave.exec()),
        is_flag_(compute_addresses() && form.width.bytes <= kWidestFlag),
        access_(issue()),
        global_(access_, coherence()) {}
  VectorAccess(const VectorAccess&) = delete;
  VectorAccess& operator=(const VectorAccess&) = delete;
  ~VectorAccess() { wave_.amount = global_.lines(); }

  void load() {
    fetch();
    if (form_.transpose) form_.transpose->apply(data_, wave_.lanes);
    put_in_registers(wave_, instruction_, form_.data.reg, form_.width, data_, active_);
    if (instruction_.synchronises) acquire();
  }

  void store() {
    take_from_registers(wave_, form_.data.reg, form_.width, data_);
    deliver();
    if (is_flag_) wave_.launch.races.release(wave_, first_address(), false);
  }

  void update() {
    const Atomic& atomic = form_.atomic;
    const Operand& data = form_.data;
    require_defined(wave_, instruction_, registers_of(data), active_, "an atomic's data");
    data_ = {};
    take_from_registers(wave_, data.reg, form_.width, data_);
    if (atomic.has_second) take_from_registers(wave_, data.reg + form_.width.words(), form_.width, data_, 8);
    for (const int lane : Lanes(active_)) {
      const u64 address = lanes_.address[lane];
      if (is_local(address)) wave_.fail(instruction_, "the emulator has no flat atomics on LDS or scratch");
      u8* bytes = data_.data[lane].data();
      const auto change = [&](u64 old) {
        return atomic.change(old, load_as<u64>(bytes), load_as<u64>(bytes + 8));
      };
      const u64 old = lanes_.bytes[lane] == atomic.bytes ? global_.update(address, atomic.bytes, change) : 0;
      std::memcpy(bytes, &old, sizeof old);
    }
    if (form_.returns)
      put_in_registers(wave_, instruction_, instruction_.operands[0].reg, form_.width, data_, active_);
    if (atomic.is_real) return;
    if (form_.returns) acquire();
    if (is_flag_) wave_.launch.races.release(wave_, first_address(), true);
  }

  // Unless the load is asynchronous, the lanes write whole dwords side by side, from the address in m0 on.
  void load_to_lds() {
    fetch();
    const bool is_by_lane = !form_.data.is_vector();
    if (is_by_lane) require_defined(wave_, instruction_, kM0Register, 1, "an LDS address");
    const u32 bytes = is_by_lane ? 4 * form_.width.words() : form_.width.bytes;
    const u32 start = 4 * field(wave_.registers.scalar(kM0), 2, 16) + form_.addressing.offset();
    for (const int lane : Lanes(active_)) {
      if (bytes > form_.width.bytes) extend(data_.data[lane]), extend(data_.undefined[lane]);
      const u32 address = is_by_lane ? start + lane * (bytes == 4 ? 4 : 16) : lds_address(lane);
      wave_.workgroup.lds.write(access_, address, bytes, data_.data[lane].data(),
                                data_.undefined[lane].data());
    }
  }

  void store_from_lds() {
    for (const int lane : Lanes(active_)) {
      wave_.workgroup.lds.read(access_, lds_address(lane), form_.width.bytes, data_.data[lane].data(),
                               data_.undefined[lane].data());
    }
    deliver();
  }

 private:
  [[nodiscard]] u64 first_address() const { return lanes_.address[std::countr_zero(active_)]; }
  [[nodiscard]] Coherence coherence() const {
    const bool orders_workgroups = instruction_.synchronises || is_flag_;
    return orders_workgroups && form_.coherence == Coherence::device ? Coherence::atomic : form_.coherence;
  }
  [[nodiscard]] bool is_local(u64 address) const {
    return form_.segment >= Segment::flat &&
           (is_in(kSharedAperture, address) || is_in(kPrivateAperture, address));
  }
  static bool is_in(u64 aperture, u64 address) { return address >> 32 == aperture >> 32; }

  // Returns whether the access is device-scope and has one address in range, which is left in the first lane.
  bool compute_addresses() {
    form_.addressing.compute(wave_, instruction_, active_, lanes_);
    if (form_.coherence == Coherence::cached) return false;
    std::optional<u64> only;
    for (const int lane : Lanes(active_)) {
      if (lanes_.bytes[lane] == 0) continue;
      if (only && *only != lanes_.address[lane]) return false;
      only = lanes_.address[lane];
    }
    if (only) lanes_.address[std::countr_zero(active_)] = *only;
    return only.has_value();
  }

  // Registers wait for the ticket issued last, so the memory that is really accessed must come last.
  Access issue() {
    if (!form_.also_joins_lds_queue) return wave_.issue(instruction_);
    const bool is_shared = active_ != 0 && is_in(kSharedAperture, first_address());
    if (!is_shared) lds_ticket_ = wave_.waits.issue(wave_, instruction_, Queue::lds);
    const Access access = wave_.issue(instruction_);
    if (is_shared) lds_ticket_ = wave_.waits.issue(wave_, instruction_, Queue::lds);
    return access;
  }

  u32 lds_address(int lane) {
    require_defined(wave_, instruction_, registers_of(form_.data), u64{1} << lane, "an LDS address");
    return wave_.registers.vector(form_.data.reg)[lane] + form_.addressing.offset();
  }

  void extend(std::array<u8, LaneData::kBytes>& bytes) const {
    const bool is_negative = form_.width.is_signed && bit(bytes[form_.width.bytes - 1], 7);
    std::fill(&bytes[form_.width.bytes], &bytes[4], is_negative ? 0xFF : 0);
  }

  void acquire() {
    wave_.spin.on_poll();
    std::optional<u64> previous;
    for (const int lane : Lanes(active_)) {
      if (lanes_.bytes[lane] != 0 && previous != lanes_.address[lane])
        wave_.launch.races.acquire(access_, *(previous = lanes_.address[lane]));
    }
  }

  // Reports a finding and returns null if the kernel declares too little scratch.
  u8* scratch_of(int lane, u32 offset, u32 bytes) {
    const u32 declared = wave_.kernel.resources.scratch_bytes;
    if (u64{offset} + bytes <= declared) return &wave_.scratch[lane * declared + offset];
    wave_.report(FindingKind::out_of_bounds, instruction_, offset,
                 "{} bytes at scratch address {:#x} reach past the {} bytes that the kernel declares", bytes,
                 offset, declared);
    return nullptr;
  }

  void fetch() {
    for (const int lane : Lanes(active_)) {
      const u64 address = lanes_.address[lane];
      const u32 bytes = lanes_.bytes[lane];
      u8* data = (data_.data[lane] = {}).data();
      u8* undefined = (data_.undefined[lane] = {}).data();
      if (!is_local(address)) {
        if (bytes != 0) global_.load(address, bytes, data, undefined);
      } else if (is_in(kSharedAperture, address)) {
        wave_.workgroup.lds.read({wave_, instruction_, lds_ticket_}, address, bytes, data, undefined);
      } else if (const u8* scratch = scratch_of(lane, address, bytes)) {
        std::memcpy(data, scratch, bytes);
        std::memcpy(undefined, scratch + wave_.scratch.size() / 2, bytes);
      }
    }
  }

  void deliver() {
    for (const int lane : Lanes(active_)) {
      const u64 address = lanes_.address[lane];
      const u32 bytes = lanes_.bytes[lane];
      const u8* data = data_.data[lane].data();
      const u8* undefined = data_.undefined[lane].data();
      if (!is_local(address)) {
        if (bytes == 0) continue;
        require_defined_data(lane, undefined, bytes);
        global_.store(address, bytes, data);
      } else if (is_in(kSharedAperture, address)) {
        wave_.workgroup.lds.write({wave_, instruction_, lds_ticket_}, address, bytes, data, undefined);
      } else if (u8* scratch = scratch_of(lane, address, bytes)) {
        std::memcpy(scratch, data, bytes);
        std::memcpy(scratch + wave_.scratch.size() / 2, undefined, bytes);
      }
    }
  }

  void require_defined_data(int lane, const u8* undefined, u32 bytes) {
    const u8* first = std::find_if(undefined, undefined + bytes, [](u8 byte) { return byte != 0; });
    if (first == undefined + bytes) return;
    if (instruction_.reads_lds)
      return report_undefined_lds(wave_, instruction_, lds_address(lane) + (first - undefined));
    const auto reg = static_cast<u16>(form_.data.reg + (first - undefined) / 4);
    require_defined(wave_, instruction_, {reg, 1, true}, u64{1} << lane, "the data of a store");
  }

  Wave& wave_;
  const Instruction& instruction_;
  const Form& form_;
  u64 active_;
  LaneAddresses lanes_;
  bool is_flag_;
  Ticket lds_ticket_;
  Access access_;
  GlobalAccess global_;
  LaneData data_;
};

Form form_of(Binding& binding, Segment segment, Width width, int vector, int scalar) {
  if (width.bytes > LaneData::kBytes) throw Unsupported{};
  return {.segment = segment,
          .width = width,
          .addressing = Addressing(binding, segment, vector, scalar, width.bytes),
          .coherence = is_device_scope(binding) ? Coherence::device : Coherence::cached};
}

template <void (VectorAccess::*act)()>
void finish(Binding& binding, Form form) {
  binding.instruction.lane_bytes = form.width.bytes;
  form.also_joins_lds_queue = rules::also_joins_lds_queue(binding.instruction);
  binding.executes(Unit::vector_memory, [form](Wave& wave, const Instruction& self) {
    VectorAccess execution(wave, self, form);
    (execution.*act)();
  });
}

void bind_load_to_lds(Binding& binding, Segment segment) {
  const int vector = binding.gpu.async_lds_loads ? 1 : 0;
  Form form = form_of(binding, segment, width_named(binding.suffix), vector, vector + 1);
  if (binding.gpu.async_lds_loads) {
    form.data = binding.read(0, Slot::dst);
  } else {
    binding.instruction.reads.add(kM0Register);
  }
  binding.instruction.loads = binding.instruction.writes_lds = true;
  finish<&VectorAccess::load_to_lds>(binding, form);
}

void bind_store_from_lds(Binding& binding) {
  Form form = form_of(binding, Segment::global, width_named(binding.suffix), 0, 2);
  form.data = binding.read(1, Slot::src1);
  binding.instruction.stores = binding.instruction.reads_lds = true;
  finish<&VectorAccess::store_from_lds>(binding, form);
}

void bind_load(Binding& binding, Segment segment) {
  if (binding.has("lds")) return bind_load_to_lds(binding, segment);
  const std::optional<Transpose> transpose = transpose_named(binding.suffix, false);
  Form form =
      form_of(binding, segment, transpose ? Width{transpose->bytes} : width_named(binding.suffix), 1, 2);
  form.transpose = transpose;
  if (transpose && binding.gpu.wave_size != 32)
    throw Unsupported{"the emulator transposes global loads only in waves of 32"};
  form.data = binding.write(0);
  declare_half(binding, form.data, form.width, true);
  binding.instruction.loads = true;
  binding.instruction.synchronises = form.coherence == Coherence::device && form.width.bytes <= kWidestFlag;
  finish<&VectorAccess::load>(binding, form);
}

void bind_store(Binding& binding, Segment segment) {
  const bool is_buffer = segment == Segment::buffer;
  Form form = form_of(binding, segment, width_named(binding.suffix), is_buffer ? 1 : 0, 2);
  form.data = is_buffer ? binding.read(0, Slot::dst) : binding.read(1, Slot::src1);
  declare_half(binding, form.data, form.width, false);
  if (binding.gpu.stores == Stores::device_scope) form.coherence = Coherence::device;
  binding.instruction.stores = true;
  finish<&VectorAccess::store>(binding, form);
}

// A buffer atomic returns the old value in its data registers, the others in a first operand.
void bind_atomic(Binding& binding, Segment segment) {
  Instruction& instruction = binding.instruction;
  const Atomic atomic = atomic_named(binding.suffix);
  const bool returns = returns_old_value(binding);
  const bool is_buffer = segment == Segment::buffer;
  const int vector = is_buffer || returns ? 1 : 0;
  Form form = form_of(binding, segment, {atomic.bytes}, vector, is_buffer ? 2 : vector + 2);
  form.data = is_buffer ? binding.read(0, Slot::dst) : binding.read(vector + 1, Slot::src1);
  form.coherence = coherence_of_atomic(binding);
  form.atomic = atomic;
  form.returns = returns;
  if (returns)
    instruction.writes.add({binding.resolve(0, Slot::dst).reg, static_cast<u8>(atomic.bytes / 4), true});
  instruction.loads = instruction.stores = instruction.synchronises = true;
  finish<&VectorAccess::update>(binding, form);
}

struct CacheControl {
  bool writes_back = false;
  bool invalidates = false;      // the caches that a workgroup's waves share
  bool invalidates_own = false;  // in WGP mode, the cache of the wave's own pair of SIMDs
};

void control_cache(Wave& wave, const Instruction& instruction, CacheControl control) {
  const Ticket ticket = instruction.queue == Queue::none ? Ticket{} : wave.issue(instruction).ticket;
  if (control.writes_back) write_back_caches(wave, ticket);
  if (control.invalidates) invalidate_caches(wave);
  if (control.invalidates_own) invalidate_own_cache(wave);
}

Binder cache_control(CacheControl control) {
  return [=](Binding& binding) { binding.executes<control_cache>(Unit::vector_memory, control); };
}

// A cache control that is not device-scope has no effect on what other workgroups see.
Binder scoped_cache_control(bool writes_back, bool invalidates) {
  return [=](Binding& binding) {
    const bool is_device = is_device_scope(binding);
    cache_control({is_device && writes_back, is_device && invalidates, invalidates && binding.has("scope")})(
        binding);
  };
}

// Every workgroup of a multicast makes the request itself, so the mask in m0 only saves time.
auto multicasting(void (*bind)(Binding&, Segment)) {
  return [bind](Binding& binding) {
    bind(binding, Segment::global);
    auto& execute = binding.instruction.execute;
    execute = [load = execute](Wave& wave, const Instruction& self) {
      if (wave.launch.has_clusters()) check_multicast(wave, self, field(wave.registers.scalar(kM0), 0, 16));
      load(wave, self);
    };
  };
}

}  // namespace

void add_vector_memory(Opcodes& opcodes) {
  using enum Segment;
  const auto add = [&](std::string_view names, void (*bind)(Binding&, Segment), Segment segment) {
    opcodes.add(names, [=](Binding& binding) { bind(binding, segment); });
  };
  for (const auto& [name, segment] :
       {std::pair("buffer", buffer), {"global", global}, {"flat", flat}, {"scratch", scratch}}) {
    add(fmt::format("{}_load_*", name), bind_load, segment);
    add(fmt::format("{}_store_*", name), bind_store, segment);
    add(fmt::format("{}_atomic_*", name), bind_atomic, segment);
  }
  add("global_load_monitor_*", bind_load, global);
  add("global_load_lds_* global_load_async_to_lds_*", bind_load_to_lds, global);
  opcodes.add("cluster_load_*", multicasting(bind_load));
  opcodes.add("cluster_load_async_to_lds_*", multicasting(bind_load_to_lds));
  opcodes.add("global_store_async_from_lds_*", bind_store_from_lds);

  opcodes.add("buffer_wbl2 global_wb", scoped_cache_control(true, false));
  opcodes.add("buffer_inv global_inv", scoped_cache_control(false, true));
  opcodes.add("global_wbinv", scoped_cache_control(true, true));
  opcodes.add("buffer_wbinvl1 buffer_wbinvl1_vol buffer_gl1_inv", cache_control({.invalidates = true}));
  opcodes.add("buffer_gl0_inv", cache_control({.invalidates_own = true}));
  opcodes.add("buffer_invl2 global_prefetch_b8 flat_prefetch_b8", cache_control({}));
}

}  // namespace heddle::emulator
