// Each target runs one input, and throws sim::CheckFailed if a promise is broken.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <vector>

#include "mempool/bytes.hpp"
#include "support/pattern.hpp"

namespace tern::fuzz {

class Input : public FuzzedDataProvider {
 public:
  using FuzzedDataProvider::FuzzedDataProvider;

  /// From 0 to `most`.
  std::size_t up_to(std::size_t most) { return ConsumeIntegralInRange<std::size_t>(0, most); }
  bool one_in(std::size_t choices) { return up_to(choices - 1) == choices - 1; }
  test::Buffer bytes(std::size_t most) { return ConsumeBytes<std::byte>(up_to(most)); }
  /// Of a message or a buffer: as often short as long.
  std::size_t size() { return up_to(PickValueInArray<std::size_t>({16, 255, 3000, 65535})); }
};

/// Ethernet, ARP, IP, ICMP and UDP, into an ethdev link.
void fuzz_packets(Input& input);
std::vector<test::Buffer> packet_seeds();

/// The frames of two working peers, changed behind a sound CRC, repeated and redirected.
void fuzz_frames(Input& input);

/// Any records, on an established connection to a busy application.
void fuzz_records(Input& input);

/// The simulator's random runs, with every choice steered by the input.
void fuzz_programs(Input& input);

}  // namespace tern::fuzz
