#pragma once

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <tern/tern.hpp>

#include "support/pattern.hpp"
#include "support/printing.hpp"
#include "support/wires.hpp"

namespace tern::test {

using namespace std::chrono_literals;

/// Long enough for any machine; no test passes by waiting it out.
inline constexpr auto kPatience = 60s;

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
  void collect(std::chrono::nanoseconds timeout);

  std::multimap<std::uint64_t, Completion> seen_;
};

inline void accept(const Started& started) {
  EXPECT_EQ(started.status, Status::ok);
}

/// A request that can stand for the options that name it.
class TestRequest : public Request {
 public:
  explicit TestRequest(Worker& worker) : worker_(worker) {}

  operator Options() { return {.request = this}; }
  /// Waits for it.
  Status status() { return worker_.wait(*this, kPatience); }

 private:
  Worker& worker_;
};

/// Starts an operation with `start(options)`, and waits for it.
template <class Start>
Completion finish(Worker& worker, Start start) {
  TestRequest request(worker);
  accept(start(request));
  EXPECT_NE(request.status(), Status::try_again);
  return request.result();
}

/// Workers `a` and `b`, in contexts of their own, for each link and mode.
class TwoWorkers : public testing::TestWithParam<Variant> {
 protected:
  void open(const Settings& settings = {}, const Faults& faults = {},
            Mode mode_of_b = GetParam().mode);

  /// Sends a message from `a` to `b`, and checks that it arrives.
  void transfer(std::size_t size);

  /// Polls both workers until `done` holds.
  void serve_until(const std::function<bool()>& done);

  /// Like finish() on `a`, while `b` runs its handlers.
  template <class Start>
  Completion serve(Start start) {
    TestRequest request(a());
    accept(start(request));
    serve_until([&] { return !request.pending(); });
    return request.result();
  }

  [[nodiscard]] Context& context(unsigned end) { return contexts_.at(end); }
  [[nodiscard]] std::string link(unsigned end) const { return ends_.link(end); }
  TestWorker& a() { return workers_.at(0); }
  TestWorker& b() { return workers_.at(1); }

  /// For `a` and `b`. Set them before open().
  std::array<Secret, 2> secrets;
  Peer to_b{};
  /// For buffers that must outlive the workers.
  std::deque<Buffer> messages;

 private:
  WireEnds ends_{GetParam().wire};
  std::vector<Context> contexts_;
  std::vector<TestWorker> workers_;
};

std::string name_of(const testing::TestParamInfo<Variant>& info);

inline auto every_variant() {
  std::vector<Variant> variants;
  for (const Wire wire : wires({Wire::udp, Wire::ring})) {
    variants.insert(variants.end(), {{wire, Mode::inlined}, {wire, Mode::dedicated}});
  }
  return testing::ValuesIn(variants);
}

/// The text of the Error that `action` throws.
std::string error_from(const std::function<void()>& action);

}  // namespace tern::test
