#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <tern/tern.hpp>

#include "support/pattern.hpp"
#include "support/printing.hpp"

namespace tern::test {

using namespace std::chrono_literals;

/// Long enough for any machine; no test passes by waiting it out.
inline constexpr auto kPatience = 60s;

enum class Wire : std::uint8_t { udp, ring };

struct Variant {
  Wire wire;
  Mode mode;
};

/// A worker that remembers the completions it has seen.
class TestWorker : public Worker {
 public:
  using Worker::Worker;

  /// Waits for the operation with this `user`; the test fails if it never completes.
  Completion await(std::uint64_t user);
  Status status_of(std::uint64_t user) { return await(user).status; }
  /// Keeps what is ready, without waiting.
  void collect() { collect(0s); }

 private:
  bool collect(std::chrono::nanoseconds timeout);

  std::multimap<std::uint64_t, Completion> seen_;
};

/// Workers `a` and `b`, in contexts of their own, for each link and mode.
class TwoWorkers : public testing::TestWithParam<Variant> {
 protected:
  void open(const Settings& settings = {}, const Faults& faults = {});

  /// Sends a message from `a` to `b`, and checks that it arrives.
  void transfer(std::size_t size);

  [[nodiscard]] Context& context(unsigned end) { return contexts_.at(end); }
  TestWorker& a() { return workers_.at(0); }
  TestWorker& b() { return workers_.at(1); }

  Peer to_b{};

 private:
  std::unique_ptr<RingPortPair> ports_;
  std::vector<Context> contexts_;
  std::vector<TestWorker> workers_;
};

std::string name_of(const testing::TestParamInfo<Variant>& info);

inline auto every_variant() {
  return testing::Values(Variant{Wire::udp, Mode::inlined}, Variant{Wire::udp, Mode::dedicated},
                         Variant{Wire::ring, Mode::inlined}, Variant{Wire::ring, Mode::dedicated});
}

}  // namespace tern::test
