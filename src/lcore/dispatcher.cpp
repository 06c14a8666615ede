#include "lcore/dispatcher.hpp"

#include <bit>
#include <utility>

namespace tern::lcore {

using messaging::Notice;

Dispatcher::Dispatcher(Access& access, Requests& requests, std::size_t& room, std::size_t max_peers,
                       std::uint32_t seed)
    : access_(access),
      requests_(requests),
      room_(room),
      loans_(kMaxLoans, seed),
      handlers_(kMaxHandlers),
      contexts_(max_peers) {}

[[gnu::noinline, gnu::flatten, gnu::hot]] void Dispatcher::dispatch(std::size_t count) {
  std::array<void*, kBurst> holds;
  std::size_t hold_count = 0;
  std::size_t arrivals = 0;
  dispatching_ = true;
  for (Notice& notice : std::span(notices_).first(count)) {
    if (notice.addressee) {
      dispatch_completion(notice);
      continue;
    }
    if (notice.is_peer_event()) [[unlikely]] {
      dispatch_peer_event(notice.completion);
      continue;
    }
    dispatch_arrival(notice);
    ++arrivals;
    if (open_hold_ != nullptr) {
      holds[hold_count++] = open_hold_;
    }
  }
  dispatching_ = false;
  if (arrivals != 0) {
    access_.take_back(arrivals, std::span(holds).first(hold_count));
  }
}

void Dispatcher::dispatch_completion(Notice& notice) {
  ++room_;
  issue_loans({&notice.completion, 1});
  const Completion& done = notice.completion;
  const bool seen =
      notice.addressee.request != 0 && requests_.complete(notice.addressee.request, done);
  if (const Callback& callback = notice.addressee.callback) {
    callback.function(callback.context, done);
  } else if (!seen && done.handle != 0) [[unlikely]] {
    // Nobody is left to give the loan or the claim back.
    if (done.kind == OperationKind::stream_borrow) {
      release(done.loan());
    } else {
      access_.act({messaging::Action::Kind::decline, done.handle});
    }
  }
}

void Dispatcher::dispatch_arrival(const Notice& notice) {
  const Completion& about = notice.completion;
  const Notice::ForHandler& where = notice.arrival;
  const bool is_call = where.type == wire::RecordType::call;
  const bool is_put = where.type == wire::RecordType::put;
  const Arrival::Kind other_kind = is_put ? Arrival::Kind::put : Arrival::Kind::message;
  // NOLINTNEXTLINE(misc-const-correctness): the handler may change it.
  Arrival arrival{
      .kind = is_call ? Arrival::Kind::call : other_kind,
      .id = static_cast<HandlerId>(about.tag),
      .peer = about.peer,
      .peer_context = context_of(about.peer),
      .header = {where.bytes, where.header_size},
      .data = {where.bytes + where.header_size, is_put || about.handle != 0 ? 0 : about.length},
      .length = about.length,
      .immediate_data = is_call ? 0 : about.value,
      .claim = about.claim(),
      .caller = {about.peer, is_call ? where.ticket : 0, about.value}};
  arrival_ = &arrival;
  open_hold_ = where.hold;
  open_claim_ = arrival.claim;
  if (const Handler handler = handlers_[arrival.id]) [[likely]] {
    handler.function(handler.context, arrival);
  } else if (is_call) {
    // The handler was removed after the endpoint had accepted the call.
    access_.act({messaging::Action::Kind::refuse_call, where.ticket, about.peer});
  }
  arrival_ = nullptr;
  if (open_claim_ != kNoClaim) [[unlikely]] {
    access_.act({messaging::Action::Kind::decline, static_cast<std::uint64_t>(open_claim_)});
  }
}

[[gnu::noinline]] void Dispatcher::dispatch_peer_event(const Completion& about) {
  if (const PeerHandler handler = peer_handler_) {
    handler.function(handler.context, {static_cast<PeerEvent::Kind>(about.tag), about.peer,
                                       context_of(about.peer), about.status});
  }
  access_.act({messaging::Action::Kind::peer_event_seen, 0, about.peer});
}

Loan Dispatcher::lend(void* hold) {
  const std::uint64_t handle = loans_.add();
  loans_[handle] = hold;
  return Loan{handle};
}

Loan Dispatcher::keep(const Arrival& arrival) {
  if (&arrival != arrival_ || open_hold_ == nullptr || !can_lend()) {
    return kNoLoan;
  }
  open_claim_ = kNoClaim;
  return lend(std::exchange(open_hold_, nullptr));
}

Status Dispatcher::release(Loan loan) {
  void* const* hold = loans_.find(static_cast<std::uint64_t>(loan));
  if (hold == nullptr) {
    return Status::invalid_loan;
  }
  access_.take_back(0, {hold, 1});
  loans_.remove(static_cast<std::uint64_t>(loan));
  return Status::ok;
}

[[gnu::noinline]] void Dispatcher::issue_stream_loans(std::span<Completion> completions) {
  for (Completion& completion : completions) {
    if (completion.kind == OperationKind::stream_borrow) {
      --borrows_;
      if (completion.handle != 0) {
        completion.handle =
            static_cast<std::uint64_t>(lend(std::bit_cast<void*>(completion.handle)));
      }
    }
  }
}

}  // namespace tern::lcore
