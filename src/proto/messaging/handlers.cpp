#include "proto/messaging/handlers.hpp"

namespace tern::messaging {

static_assert(kMaxHeader == wire::kLongestServiceHeader);

void Handlers::accept(PeerState& peer, const wire::Message& message) {
  if (!is_known(message.subject())) [[unlikely]] {
    intake_.refuse(peer, message, Status::unknown_handler);
    return;
  }
  if (message.is_whole()) [[likely]] {
    ++counters_.messages_received;
    if (message.has(wire::kWantsResult)) {
      // The handler may well reply, and the result can ride with that.
      sender_.answer(peer, message.ticket(), Status::ok, false);
    }
    if (waiting_.empty() && intake_.notifications().empty() && has_room()) [[likely]] {
      give_notice(peer, message, kNoClaim);
      return;
    }
  }
  waiting_.splice_back(intake_.notifications());
  waiting_.push_back(intake_.keep(peer, message));
}

inline void Handlers::give_notice(const PeerState& peer, const wire::Message& message,
                                  Claim claim) {
  const bool is_put = message.type() == wire::RecordType::put;
  const std::size_t header_size = is_put ? 0 : message.header().size();
  const std::size_t data_size = is_put || claim != kNoClaim ? 0 : message.data().size();
  const Lender::Lent lent = lender_.lend({message.header().data(), header_size + data_size});
  Notice& notice = operations_.notices().push();
  notice.completion.peer = peer.handle;
  notice.completion.length = message.length();
  notice.completion.handle = static_cast<std::uint64_t>(claim);
  if (is_put) [[unlikely]] {
    const auto notification = mem::load<wire::PutHeader>(message.header().data());
    notice.completion.tag = notification.handler;
    notice.completion.value = notification.value;
  } else {
    notice.completion.tag = message.subject();
    notice.completion.value = message.detail();
  }
  notice.addressee.callback.function = nullptr;
  notice.addressee.request = 0;
  notice.arrival.bytes = lent.bytes;
  notice.arrival.hold = lent.hold;
  notice.arrival.ticket = message.ticket();
  notice.arrival.header_size = static_cast<std::uint32_t>(header_size);
  notice.arrival.type = message.type();
  ++unseen_;
}

[[gnu::noinline]] void Handlers::pump_waiting() {
  waiting_.splice_back(intake_.notifications());
  while (!waiting_.empty() && has_room()) {
    StoredRecord& stored = *waiting_.pop_front();
    const wire::Record record = stash_.read_envelope(stored);
    const wire::Message message(record);
    if (message.is_whole()) {
      // The data then follows the envelope, where `message` already points.
      stash_.read(stored);
    }
    const bool data_is_elsewhere = !message.is_whole() && message.type() != wire::RecordType::put;
    give_notice(stash_.peer_of(stored), message,
                data_is_elsewhere ? claims_.add(stored) : kNoClaim);
    if (!data_is_elsewhere) {
      stash_.drop(&stored);
    }
  }
}

void Handlers::take_back(std::size_t arrivals, std::span<void* const> holds) {
  unseen_ -= arrivals;
  for (void* hold : holds) {
    lender_.take_back(hold);
  }
  pump();
}

}  // namespace tern::messaging
