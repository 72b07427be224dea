#include "emulator/checks/hazards.h"

#include "emulator/machine/workgroup.h"

namespace heddle::emulator {

void check_hazards(Wave& wave, const Instruction& instruction) {
  // Hazards depend only on the path, so each instruction remembers one path to it that had none.
  std::atomic<u64>& clear_path = wave.launch.clear_paths[instruction.index];
  if (clear_path.load(std::memory_order_relaxed) == wave.hazards.hash()) return;
  const auto violations = wave.hazards.violations(wave.gpu, wave.launch.request.stepping);
  if (violations.empty()) clear_path.store(wave.hazards.hash(), std::memory_order_relaxed);
  for (const rules::Violation& violation : violations) {
    Cluster& cluster = wave.workgroup.cluster;
    (violation.hazard.is_warning ? cluster.warnings : cluster.findings)
        .add(FindingKind::hazard, wave.actor(violation.first->index), wave.actor(instruction.index),
             std::nullopt, [&] { return violation.message(wave.gpu); });
  }
}

void check_replays(Wave& wave, const Instruction& instruction) {
  for (const rules::ReplayRisk& risk :
       wave.replays.append(wave.gpu, instruction, wave.mode, wave.waits.issued(), wave.retired())) {
    wave.workgroup.cluster.warnings.add(FindingKind::hazard, wave.actor(risk.access->index),
                                        wave.actor(risk.later->index), std::nullopt,
                                        [&] { return risk.message(wave.gpu); });
  }
}

void check_sgpr_rewrites(Wave& wave, const Instruction& instruction) {
  const std::optional<rules::EarlyRead> early = wave.sgpr_rewrites.append(instruction);
  if (!early) return;
  wave.workgroup.cluster.warnings.add(FindingKind::hazard, wave.actor(early->write->index),
                                      wave.actor(instruction.index), std::nullopt,
                                      [&] { return early->message(wave.gpu); });
}

void check_multicast(Wave& wave, const Instruction& load, u32 mask) {
  if (mask == 0) return;
  Cluster& cluster = wave.workgroup.cluster;
  Findings& list = wave.launch.request.stepping == Stepping::a0 ? cluster.findings : cluster.warnings;
  list.add(FindingKind::deadlock, std::nullopt, wave.actor(load.index), std::nullopt, [&] {
    return fmt::format("a load with the multicast mask {:#x} can hang stepping A0, which has no multicast",
                       mask);
  });
}

}  // namespace heddle::emulator
