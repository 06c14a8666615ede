#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "sim/run.hpp"
#include "support/scattered.hpp"

namespace tern::sim {

/// Plays the worker's part for any operation. In a disrupted run it also cancels some, gives some
/// deadlines, and makes some packers fail.
class Driver {
 public:
  using Memory = std::shared_ptr<test::Scattered>;
  using Then = std::function<void(const Completion&)>;
  using Handler = std::function<void(std::size_t node, const messaging::Notice& arrival)>;

  Driver(Run& run, Handler handler);

  /// In a layout that the seed picks.
  Memory memory(const test::Buffer& content);
  Memory memory(const test::Buffer& content, test::Scattered::Form form);

  /// `then` runs at the completion, after which the memory is freed.
  void start(std::size_t node, messaging::Command command, const Memory& source,
             const Memory& target, Then then);
  /// Fails the run unless the operation ended as expected, or the run is disrupted. Returns which.
  bool ended_as(const Completion& completion, Status expected = Status::ok) const;

  [[nodiscard]] std::size_t pending(bool with_receives) const {
    return with_receives ? running_.size() : running_.size() - receives_;
  }

 private:
  struct Running {
    Memory source;
    Memory target;
    test::Buffer header;
    std::uint32_t request_slot;
    Then then;
  };

  void collect();
  void complete(const Completion& completion);

  Run& run_;
  Handler handler_;
  MemoryKind device_{};
  std::map<std::uint64_t, Running> running_;
  std::size_t receives_ = 0;
  std::vector<std::uint32_t> free_slots_;
  std::uint64_t next_user_ = 1;
};

}  // namespace tern::sim
