#include "sim/frames.hpp"
#include "fuzz/application.hpp"

namespace tern::fuzz {
namespace {

constexpr std::size_t kFramesKept = 64;

void change(sim::Packet& packet, Input& input) {
  test::Buffer& bytes = packet.bytes;
  if (input.one_in(4)) {
    bytes.resize(input.up_to(input.PickValueInArray<std::size_t>({120, wire::kLargestFrame})));
  }
  for (std::size_t left = input.up_to(3); left != 0 && !bytes.empty(); --left) {
    const std::size_t reach = input.PickValueInArray<std::size_t>({32, 32, 110, bytes.size()});
    std::byte& changed = bytes[input.up_to(std::min(reach, bytes.size()) - 1)];
    const auto step = input.ConsumeIntegral<std::uint8_t>();
    changed = static_cast<std::byte>(std::to_integer<int>(changed) + step);
  }
  if (bytes.size() >= wire::kFrameOverhead && (sim::header_of(packet).flags & wire::kSealed) == 0) {
    sim::rewrite(packet, sim::header_of(packet), sim::body_of(packet));
  }
}

}  // namespace

void fuzz_frames(Input& input) {
  const bool has_secret = input.one_in(4);
  sim::Run run({.rails = 1 + input.up_to(1), .has_secret = has_secret});
  sim::Network& network = run.world.network;
  Application application(run, input);
  std::vector<sim::Packet> seen;
  std::size_t to_change = 0;
  std::size_t to_drop = 0;
  network.tap = [&](sim::Packet& packet) {
    seen.insert(seen.begin(), packet);
    seen.resize(std::min(seen.size(), kFramesKept));
    if (to_change == 1) {
      change(packet, input);
    }
    to_change -= std::min<std::size_t>(to_change, 1);
    to_drop -= std::min<std::size_t>(to_drop, 1);
    return to_drop % 2 == 0;
  };
  while (input.remaining_bytes() != 0) {
    const std::size_t step = input.up_to(15);
    if (step < 5) {
      application.act(step % 2);
    } else if (step < 10) {
      application.wait();
    } else if (step < 12) {
      (step == 10 ? to_change : to_drop) = input.up_to(15);
    } else if (step == 12) {
      network.rails.at(input.up_to(1)).largest_frame = input.ConsumeBool() ? 1100 : SIZE_MAX;
    } else if (!seen.empty()) {
      sim::Packet packet = seen[input.up_to(seen.size() - 1)];
      change(packet, input);
      if (input.one_in(8)) {
        std::swap(packet.from, packet.to);
      }
      network.deliver(std::move(packet), run.world.now());
    }
  }
  application.finish();
}

}  // namespace tern::fuzz
