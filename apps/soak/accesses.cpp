#include "soak/accesses.hpp"

#include <fmt/core.h>

#include <cstddef>
#include <utility>

namespace tern::soak {
namespace {

using Result = const std::optional<Completion>&;

Remote place_in_area(const Contact& contact, Key key, std::size_t offset) {
  return {contact.peer, key, (contact.self.index * sizeof(Area)) + offset};
}

}  // namespace

void PutGetLane::start_round() {
  const Key key = contact().seat.key;
  const Remote place = place_in_area(contact(), key, offsetof(Area, bytes));
  if (std::exchange(written_, {}) == key) {
    const Buffer data = make_buffer(payload_size(number_));
    start([&](const Options& options) { return worker().get(place, *data, options); },
          [this, data](Result got) {
            if (got) {
              contact().count_verified(name(), is_payload(*data, number_), data->size());
            }
          });
    return;
  }
  number_ = mix(number_ + contact().self.plan.seed, contact().self.life);
  const Buffer data = make_payload(number_);
  start([&](const Options& options) { return worker().put(place, *data, options); },
        [this, key, data](Result put) { written_ = put ? key : Key{}; });
}

void AtomicLane::start_round() {
  if (const Key key = contact().seat.key; std::exchange(key_, key) != key) {
    least_.reset();
  }
  const Remote place = place_in_area(contact(), key_, offsetof(Area, counter));
  start([&](const Options& options) { return worker().atomic(place, {.operand = 1}, options); },
        [this](Result added) {
          if (!added) {
            ++in_doubt_;
            return;
          }
          if (least_ && added->value - *least_ > in_doubt_) {
            contact().fail(fmt::format("an atomic found {}, not {} to {}", added->value, *least_,
                                       *least_ + in_doubt_));
          }
          least_ = added->value + 1;
          in_doubt_ = 0;
          contact().count_verified(name(), true, sizeof added->value);
        });
}

}  // namespace tern::soak
