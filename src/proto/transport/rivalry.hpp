#pragma once

#include <cstdint>

namespace tern::transport {

/// Keeps a flow from being starved by others that ignore delay, as TCP does.
///
/// When cuts fail to shrink a queue, the flow answers to loss instead. If the rival seems to ignore
/// loss too, the flow measures the bottleneck once, and then keeps a share of it. It goes back to
/// delay when the queue is short, and now and then to see whether the rival is still there.
///
/// Times here are multiples of the queue target.
class Rivalry {
 public:
  enum class Stance : std::uint8_t {
    none,
    /// Grow quickly, until something is lost.
    claim,
    share,
    /// Grow quickly, or not at all, whatever is lost.
    push,
    stand,
    /// The measuring is over, and has left the window too large.
    back_off,
  };

  /// Call for each cut for delay. Returns whether too many have been futile, and a rivalry begins.
  bool note_cut();
  /// The queue has shrunk, or is overflowing, which hides what cuts do.
  void forget_cuts() { futile_cuts_ = 0; }

  struct Stretch {
    float time = 0;
    float delivered = 0;
    float resent = 0;
    /// Summed over its time.
    float queueing = 0;
  };
  Stance end_round(const Stretch& round);

 private:
  enum class Phase : std::uint8_t { claiming, sharing, measuring, guarding, resigned };

  Stance end_epoch(const Stretch& epoch);

  /// Single rounds say little, so it judges by several.
  Stretch epoch_;
  float capacity_ = 0;
  float usual_loss_ = 0;
  int epochs_left_ = 0;
  int lean_epochs_ = 0;
  Phase phase_ = Phase::claiming;
  Stance stance_ = Stance::none;
  std::uint8_t rounds_ = 0;
  std::uint8_t futile_cuts_ = 0;
  /// While measuring: how many more epochs the rate has in which to rise.
  std::uint8_t patience_ = 0;
};

}  // namespace tern::transport
