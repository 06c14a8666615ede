#pragma once

#include <cstdint>

namespace tern::transport {

/// Keeps a flow from being starved by others that ignore delay, as TCP does.
///
/// When cuts fail to shrink a queue, the flow pushes until its rate stops rising, which tells it
/// about what the bottleneck carries. It then answers to loss rather than delay, between a least
/// and a most share of that. It goes back to delay if the queue empties, if so much is lost that
/// the least shares cannot all fit, and now and then to see whether the rival is still there.
class Rivalry {
 public:
  enum class Stance : std::uint8_t {
    none,
    /// These two grow whatever is lost, the first quickly.
    measure,
    push,
    /// The measuring is over, and has left the window too large.
    back_off,
    share,
    /// As `share`, with no growth.
    hold,
  };

  /// Call for each cut for delay. Returns whether too many have been futile, and a rivalry begins.
  bool note_cut();
  /// The queue has shrunk, or is overflowing, which hides what cuts do.
  void forget_cuts() { futile_cuts_ = 0; }

  /// `rate` is what the round delivered, in any unit, and `lost` the share that it did not.
  Stance end_round(float rate, float lost, bool queue_emptied);

 private:
  Stance measure(bool rate_rose);

  float capacity_ = 0;
  float earlier_rate_ = 0;
  float usual_rate_ = 0;
  float usual_loss_ = 0;
  int rounds_left_ = 0;
  std::uint8_t futile_cuts_ = 0;
  /// While measuring: how many more rounds the rate has to rise.
  std::uint8_t patience_ = 0;
};

}  // namespace tern::transport
