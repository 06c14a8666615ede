#include "fabric/endpoint.hpp"

#include <rdma/fi_cm.h>

#include <bit>
#include <cstring>
#include <utility>

#include "fabric/addresses.hpp"
#include "fabric/atomics.hpp"
#include "fabric/runtime.hpp"

namespace tern::fabric {
namespace {

// From then on, sends to one peer wait to share frames.
constexpr unsigned kSendsInAStream = 8;

constexpr std::uint64_t kFamilies = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC;
constexpr std::uint64_t kTransmitFlags =
    FI_COMPLETION | FI_INJECT | FI_MORE | FI_REMOTE_CQ_DATA | kLevels | Endpoint::kSilent;
constexpr std::uint64_t kReceiveFlags =
    FI_COMPLETION | FI_MORE | FI_MULTI_RECV | FI_PEEK | FI_CLAIM | FI_DISCARD;

void require_option(int level, int name) {
  require(level == FI_OPT_ENDPOINT && name == FI_OPT_MIN_MULTI_RECV, FI_ENOPROTOOPT);
}

}  // namespace

Endpoint::Endpoint(Domain& domain, const fi_info& info, void* context)
    : Object(FI_CLASS_EP, context, domain.lock()),
      domain_(domain),
      caps_(info.caps),
      transmit_flags_(info.tx_attr != nullptr ? info.tx_attr->op_flags : 0),
      receive_flags_(info.rx_attr != nullptr ? info.rx_attr->op_flags : 0),
      context_(open_context(domain.address())) {
  static fi_ops_ep own_table{
      sizeof own_table,
      kCall<&Endpoint::cancel>,
      entry<Endpoint>([](Endpoint& self, int level, int name, void* value, std::size_t* size) {
        require_option(level, name);
        require(std::exchange(*size, sizeof(std::size_t)) >= sizeof(std::size_t), FI_ETOOSMALL);
        std::memcpy(value, &self.least_shared_room_, *size);
      }),
      entry<Endpoint>([](Endpoint& self, int level, int name, const void* value, std::size_t size) {
        require_option(level, name);
        require(size == sizeof(std::size_t));
        std::memcpy(&self.least_shared_room_, value, size);
      }),
      kUnsupported,
      kUnsupported,
      kUnsupported,
      kUnsupported};
  static fi_ops_cm name_table{sizeof name_table,
                              kCall<&Endpoint::set_name>,
                              entry<Endpoint>([](Endpoint& self, void* name, std::size_t* size) {
                                require(write_name(self.worker_->address(), name, size),
                                        FI_ETOOSMALL);
                              }),
                              kUnsupported,
                              kUnsupported,
                              kUnsupported,
                              kUnsupported,
                              kUnsupported,
                              kUnsupported,
                              kUnsupported};
  ops = &own_table;
  cm = &name_table;
  msg = &message_table;
  tagged = &tagged_table;
  rma = &access_table;
  atomic = &atomic_table;
  open_worker(read_name(info.src_addr, info.src_addrlen).value_or(Address{}).port);
}

// Injected messages may still be on their way, so this drains. Their receiver may be in this very
// domain, so it first lets go of all that the lock guards, and then of the lock.
Endpoint::~Endpoint() {
  if (std::exchange(enabled_, false)) {
    domain_->remove(*worker_);
  }
  reporter_.stop_feeding();
  peers_.reset();
  lock().unlock();
  if (const Completion end = worker_->close(); end.status != Status::ok) {
    complain("not all that was sent is confirmed: " + worker_->explain(end));
  }
  lock().lock();
}

void Endpoint::open_worker(std::uint16_t port) {
  worker_ = std::make_unique<Worker>(*context_, port);
  worker_->set_handler(kWriteHandler, {[](void* self, Arrival& arrival) {
                                         static_cast<Endpoint*>(self)->note_write(arrival);
                                       },
                                       this});
  worker_->set_peer_handler(
      {[](void* self, const PeerEvent& event) { static_cast<Endpoint*>(self)->note_peer(event); },
       this});
}

void Endpoint::set_name(void* name, std::size_t size) {
  const Address address = read_name(name, size).value_or(Address{});
  require(!enabled_, FI_EOPBADSTATE);
  require(address.ip == worker_->address().ip, FI_EADDRNOTAVAIL);
  if (address != worker_->address()) {
    open_worker(address.port);
  }
}

int Endpoint::bind(::fid* other, std::uint64_t flags) {
  require(!enabled_, FI_EOPBADSTATE);
  if (other->fclass == FI_CLASS_CQ) {
    reporter_.bind(CompletionQueue::of(other), flags);
  } else if (other->fclass == FI_CLASS_CNTR) {
    reporter_.bind(Counter::of(other), flags);
  } else if (other->fclass == FI_CLASS_AV && !vector_) {
    vector_.emplace(AddressVector::of(other));
  } else {
    require(other->fclass == FI_CLASS_EQ);
  }
  return 0;
}

int Endpoint::control(int command, void* argument) {
  if (command == FI_ENABLE) {
    enable();
    return 0;
  }
  require(command == FI_GETOPSFLAG || command == FI_SETOPSFLAG, FI_ENOSYS);
  auto& flags = *static_cast<std::uint64_t*>(argument);
  const std::uint64_t side = flags & (FI_TRANSMIT | FI_RECV);
  require(std::has_single_bit(side));
  std::uint64_t& own = side == FI_RECV ? receive_flags_ : transmit_flags_;
  command == FI_GETOPSFLAG ? flags = own : own = flags & ~side;
  return 0;
}

void Endpoint::enable() {
  if (!vector_) {
    throw Refusal{FI_ENOAV};
  }
  if (!enabled_) {
    peers_ = std::make_unique<Peers>(**vector_, *worker_);
    domain_->add(*worker_);
    enabled_ = true;
  }
}

void Endpoint::progress() {
  // Only the closes of forgotten peers come this way.
  std::array<Completion, 1> unwanted;
  sends_in_a_row_ = 0;
  worker_->poll(unwanted);
  if (!queued_.empty()) {
    post_queued();
  }
  if ((caps_ & FI_RMA_EVENT) != 0) {
    count_accesses();
  }
}

void Endpoint::count_accesses() {
  Counter* reads = reporter_.counter_for(FI_REMOTE_READ);
  Counter* writes = reporter_.counter_for(FI_REMOTE_WRITE);
  if (reads == nullptr && writes == nullptr) {
    return;
  }
  const Counters before = std::exchange(counted_, worker_->counters());
  if (reads != nullptr) {
    reads->successes += counted_.remote_reads - before.remote_reads;
  }
  if (writes != nullptr) {
    writes->successes += counted_.remote_writes - before.remote_writes;
  }
}

Transfer& Endpoint::begin(void* context, std::uint64_t kind, std::uint64_t flags, Vectors buffers) {
  require(enabled_, FI_EOPBADSTATE);
  require((kind & kFamilies & caps_) != 0, FI_EOPNOTSUPP);
  require((flags & ~((kind & FI_RECV) != 0 ? kReceiveFlags : kTransmitFlags)) == 0, FI_EBADFLAGS);
  flags = (flags & kSilent) != 0 ? flags & ~FI_COMPLETION : reporter_.with_completion(kind, flags);
  return transfers_.begin(context, kind, flags, buffers);
}

Options Endpoint::options_for(Transfer& transfer) {
  const auto complete_transfer = [](void* self, const Completion& done) {
    static_cast<Endpoint*>(self)->complete(*std::bit_cast<Transfer*>(done.user), done);
  };
  return {.user = std::bit_cast<std::uint64_t>(&transfer), .callback = {complete_transfer, this}};
}

// An MPI program may compute for long after a send, so the message must not wait for a poll.
void Endpoint::push_unless_streaming(fi_addr_t to, std::uint64_t flags) {
  sends_in_a_row_ = std::exchange(latest_peer_, to) == to ? sends_in_a_row_ + 1 : 1;
  if ((flags & FI_MORE) == 0 && sends_in_a_row_ <= kSendsInAStream) {
    worker_->push();
  }
}

ssize_t Endpoint::follow(Transfer& transfer, const Started& started) {
  if (started.status != Status::ok) [[unlikely]] {
    transfers_.end(transfer);
    progress();
    return -error_of(started.status);
  }
  if (started.immediate) {
    complete(transfer, *started.immediate);
  }
  return 0;
}

ssize_t Endpoint::cancel(void* context) {
  Transfer* receive = transfers_.find_receive(context);
  if (receive == nullptr) {
    return -FI_ENOENT;
  }
  if (!receive->request.pending() && std::erase(queued_, receive) != 0) {
    complete(*receive, {.kind = OperationKind::receive, .status = Status::cancelled});
  } else {
    receive->is_cancelled = true;
    worker_->cancel_unmatched(receive->request);
  }
  return 0;
}

[[gnu::flatten]] void Endpoint::complete(Transfer& transfer, const Completion& done) {
  CompletionQueue::Item item{{transfer.context, transfer.kind, 0, nullptr, 0, 0}};
  const bool is_peek = (transfer.flags & FI_PEEK) != 0;
  bool goes_on = false;
  if ((transfer.kind & FI_RECV) != 0) {
    const bool has_bytes = !is_peek && (transfer.flags & FI_DISCARD) == 0;
    item.entry.len = has_bytes ? std::min(done.length, transfer.size) : done.length;
    item.bytes_lost = done.length - item.entry.len;
    item.entry.buf = has_bytes && transfer.size != 0 ? transfer.vectors[0].iov_base : nullptr;
    item.entry.tag = (transfer.kind & FI_TAGGED) != 0 ? done.tag : 0;
    item.entry.data = done.value;
    item.entry.flags |= done.has_immediate_data ? FI_REMOTE_CQ_DATA : 0;
    goes_on = finish_receive(transfer, done);
    item.entry.flags |= goes_on ? 0 : transfer.flags & FI_MULTI_RECV;
  } else if (transfer.kind == (FI_ATOMIC | FI_READ) && done.status == Status::ok) {
    std::memcpy(transfer.vectors[0].iov_base, &done.value, transfer.size);
  }
  const bool wanted =
      ((transfer.flags & FI_COMPLETION) | (item.entry.flags & FI_MULTI_RECV)) != 0 || is_peek;
  report(item, done, wanted, !is_peek);
  if (!goes_on) {
    transfers_.end(transfer);
  }
}

void Endpoint::report(const CompletionQueue::Item& item, const Completion& done, bool wanted,
                      bool counted) {
  if (!enabled_) {
    return;
  }
  const std::uint64_t kind = item.entry.flags;
  if (Counter* counter = counted ? reporter_.counter_for(kind) : nullptr) {
    ++(done.status == Status::ok ? counter->successes : counter->failures);
  }
  if (is_of_connection(done.status) && counted && (kind & FI_RECV) == 0) {
    known_to_fail_.insert(done.peer);
  }
  CompletionQueue* queue = reporter_.queue_for(kind);
  if (queue == nullptr) {
    return;
  }
  if (done.status != Status::ok) {
    queue->add_failure(item, done.status,
                       is_of_connection(done.status) ? worker_->explain(done) : "");
  } else if (wanted) {
    const bool has_source = (caps_ & FI_SOURCE) != 0 && (kind & (FI_RECV | FI_REMOTE_WRITE)) != 0;
    queue->add(item).source = has_source ? peers_->number_of(done.peer) : FI_ADDR_NOTAVAIL;
  }
}

// Messages that completed when they were copied can still be lost. Only a flush tells.
void Endpoint::note_peer(const PeerEvent& event) {
  if (!enabled_ || !peers_->note(event) || event.kind != PeerEvent::Kind::down) {
    return;
  }
  if (event.cause != Status::peer_closed) {
    complain(worker_->explain(event.cause, event.peer));
  }
  const auto report_loss = [](void* context, const Completion& done) {
    Endpoint& self = *static_cast<Endpoint*>(context);
    if (self.known_to_fail_.erase(done.peer) == 0 && done.status != Status::ok) {
      self.report({{nullptr, FI_SEND, 0, nullptr, 0, 0}}, done, true, false);
    }
  };
  std::ignore =
      worker_->flush(event.peer, {.callback = {report_loss, this}, .never_immediate = true});
}

void Endpoint::note_write(const Arrival& arrival) {
  const std::uint64_t kind = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
  if (arrival.kind == Arrival::Kind::put) {
    report({{nullptr, kind, arrival.length, nullptr, arrival.immediate_data, 0}},
           {.peer = arrival.peer}, true, false);
  }
}

}  // namespace tern::fabric
