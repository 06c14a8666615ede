// fi_msg and fi_tagged.
#include <algorithm>
#include <bit>

#include "fabric/endpoint.hpp"

namespace tern::fabric {
namespace {

Level level_of(std::uint64_t flags) {
  if ((flags & FI_MATCH_COMPLETE) != 0) {
    return Level::matched;
  }
  // The peer acknowledges a message once it is in its receive's buffer, or stored for want of one.
  return (flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)) != 0 ? Level::delivered
                                                                      : Level::reusable;
}

void*& claim_in(void* context) {
  return static_cast<fi_context*>(context)->internal[0];
}

}  // namespace

ssize_t Endpoint::send(std::uint64_t family, const fi_msg_tagged& message, std::uint64_t flags) {
  require((message.tag & kUntagged) == 0 || (caps_ & FI_MSG) == 0);
  Transfer& transfer =
      begin(message.context, family | FI_SEND, flags, {message.msg_iov, message.iov_count});
  // When nothing will show that it has completed, there is no level to keep.
  const bool is_seen =
      (transfer.flags & FI_COMPLETION) != 0 || reporter_.counter_for(FI_SEND) != nullptr;
  return transmit(transfer, message.addr, [&](Peer peer, Options&& options) {
    options.level = is_seen ? level_of(flags) : Level::reusable;
    if ((flags & FI_REMOTE_CQ_DATA) != 0) {
      options.immediate_data = message.data;
    }
    return worker_->send(peer, family == FI_MSG ? kUntagged : message.tag, transfer.layout(),
                         options);
  });
}

ssize_t Endpoint::receive(std::uint64_t family, const fi_msg_tagged& message, std::uint64_t flags) {
  flags &= family == FI_MSG ? ~std::uint64_t{0} : ~FI_MULTI_RECV;
  const std::uint64_t looks = flags & (FI_PEEK | FI_CLAIM | FI_DISCARD);
  const bool is_directed = (caps_ & FI_DIRECTED_RECV) != 0 && message.addr != FI_ADDR_UNSPEC &&
                           (looks & ~FI_DISCARD) != FI_CLAIM;
  require(enabled_, FI_EOPBADSTATE);
  require(looks == 0 || (family == FI_TAGGED && looks != FI_DISCARD), FI_EBADFLAGS);
  require((flags & FI_CLAIM) == 0 || message.context != nullptr);
  require((flags & FI_MULTI_RECV) == 0 || (message.iov_count == 1 && !is_directed));
  Match match{is_directed ? peers_->as_source(message.addr) : kAnyPeer, kUntagged};
  if (family == FI_TAGGED) {
    const std::uint64_t reserved = (caps_ & FI_MSG) != 0 ? kUntagged : 0;
    require((message.tag & ~message.ignore & reserved) == 0);
    match = {match.from, message.tag & ~reserved, ~message.ignore | reserved};
  }
  const bool has_buffers = (flags & (FI_PEEK | FI_DISCARD)) == 0;
  Transfer& transfer = begin(message.context, family | FI_RECV, flags,
                             {message.msg_iov, has_buffers ? message.iov_count : 0});
  transfer.match = match;
  if (family == FI_MSG && (!queued_.empty() || (flags & FI_MULTI_RECV) != 0)) {
    queued_.push_back(&transfer);
    post_queued();
    return 0;
  }
  return follow(transfer, start_receive(transfer));
}

Started Endpoint::start_receive(Transfer& transfer) {
  Options options = options_for(transfer);
  options.request = &transfer.request;
  if ((transfer.flags & FI_PEEK) != 0) {
    return (transfer.flags & (FI_CLAIM | FI_DISCARD)) != 0
               ? worker_->claim(transfer.match, options)
               : worker_->probe(transfer.match, options);
  }
  if ((transfer.flags & FI_CLAIM) == 0) {
    return worker_->receive(transfer.match, transfer.layout(), options);
  }
  const auto claim = std::bit_cast<Claim>(claim_in(transfer.context));
  return (transfer.flags & FI_DISCARD) != 0
             ? worker_->discard(claim, options)
             : worker_->receive_claimed(claim, transfer.layout(), options);
}

// A multi-receive buffer is one receive after another, each for the room that is left. It takes any
// untagged message, so none of the receives behind it could match meanwhile.
void Endpoint::post_queued() {
  while (!queued_.empty() && !queued_.front()->request.pending()) {
    Transfer& next = *queued_.front();
    const Started started = start_receive(next);
    if (started.status == Status::try_again) {
      return;
    }
    if ((next.flags & FI_MULTI_RECV) == 0) {
      queued_.pop_front();
    }
    if (started.immediate || started.status != Status::ok) {
      complete(next, started.immediate.value_or(Completion{.status = started.status}));
    }
  }
}

bool Endpoint::finish_receive(Transfer& transfer, const Completion& done) {
  if (done.kind == OperationKind::claim && done.status == Status::ok) {
    if ((transfer.flags & FI_DISCARD) != 0) {
      std::ignore = worker_->discard(done.claim());
    } else {
      claim_in(transfer.context) = std::bit_cast<void*>(done.claim());
    }
  }
  if ((transfer.flags & FI_MULTI_RECV) == 0) {
    return false;
  }
  if (done.status == Status::ok &&
      transfer.size - done.length >= std::max<std::size_t>(least_shared_room_, 1) &&
      !transfer.is_cancelled) {
    const iovec rest{static_cast<std::byte*>(transfer.vectors[0].iov_base) + done.length,
                     transfer.size - done.length};
    transfer.set_buffers({&rest, 1});
    return true;
  }
  std::erase(queued_, &transfer);
  return false;
}

namespace {

ssize_t send_one(Endpoint& self, std::uint64_t family, iovec buffer, fi_addr_t to, Tag tag,
                 std::uint64_t data, void* context, std::uint64_t more_flags) {
  return self.send(family, {&buffer, nullptr, 1, to, tag, 0, context, data},
                   self.transmit_flags() | more_flags);
}

fi_msg_tagged with_no_tag(const fi_msg& of) {
  return {of.msg_iov, of.desc, of.iov_count, of.addr, 0, 0, of.context, of.data};
}

}  // namespace

fi_ops_msg message_table{
    sizeof message_table,
    call([](Endpoint& self, void* start, Size size, void*, fi_addr_t from, void* context) {
      const iovec buffer{start, size};
      return self.receive(FI_MSG, {&buffer, nullptr, 1, from, 0, 0, context, 0},
                          self.receive_flags());
    }),
    call([](Endpoint& self, const iovec* list, void**, Size count, fi_addr_t from, void* context) {
      return self.receive(FI_MSG, {list, nullptr, count, from, 0, 0, context, 0},
                          self.receive_flags());
    }),
    call([](Endpoint& self, const fi_msg* message, Word flags) {
      return self.receive(FI_MSG, with_no_tag(*message), flags);
    }),
    call([](Endpoint& self, const void* start, Size size, void*, fi_addr_t to, void* context) {
      return send_one(self, FI_MSG, vector_of(start, size), to, 0, 0, context, 0);
    }),
    call([](Endpoint& self, const iovec* list, void**, Size count, fi_addr_t to, void* context) {
      return self.send(FI_MSG, {list, nullptr, count, to, 0, 0, context, 0}, self.transmit_flags());
    }),
    call([](Endpoint& self, const fi_msg* message, Word flags) {
      return self.send(FI_MSG, with_no_tag(*message), flags);
    }),
    call([](Endpoint& self, const void* start, Size size, fi_addr_t to) {
      return send_one(self, FI_MSG, vector_of(start, size), to, 0, 0, nullptr, kInjected);
    }),
    call([](Endpoint& self, const void* start, Size size, void*, Word data, fi_addr_t to,
            void* context) {
      return send_one(self, FI_MSG, vector_of(start, size), to, 0, data, context,
                      FI_REMOTE_CQ_DATA);
    }),
    call([](Endpoint& self, const void* start, Size size, Word data, fi_addr_t to) {
      return send_one(self, FI_MSG, vector_of(start, size), to, 0, data, nullptr,
                      kInjected | FI_REMOTE_CQ_DATA);
    })};

fi_ops_tagged tagged_table{
    sizeof tagged_table,
    call([](Endpoint& self, void* start, Size size, void*, fi_addr_t from, Tag tag, Word ignore,
            void* context) {
      const iovec buffer{start, size};
      return self.receive(FI_TAGGED, {&buffer, nullptr, 1, from, tag, ignore, context, 0},
                          self.receive_flags());
    }),
    call([](Endpoint& self, const iovec* list, void**, Size count, fi_addr_t from, Tag tag,
            Word ignore, void* context) {
      return self.receive(FI_TAGGED, {list, nullptr, count, from, tag, ignore, context, 0},
                          self.receive_flags());
    }),
    call([](Endpoint& self, const fi_msg_tagged* message, Word flags) {
      return self.receive(FI_TAGGED, *message, flags);
    }),
    call([](Endpoint& self, const void* start, Size size, void*, fi_addr_t to, Tag tag,
            void* context) {
      return send_one(self, FI_TAGGED, vector_of(start, size), to, tag, 0, context, 0);
    }),
    call([](Endpoint& self, const iovec* list, void**, Size count, fi_addr_t to, Tag tag,
            void* context) {
      return self.send(FI_TAGGED, {list, nullptr, count, to, tag, 0, context, 0},
                       self.transmit_flags());
    }),
    call([](Endpoint& self, const fi_msg_tagged* message, Word flags) {
      return self.send(FI_TAGGED, *message, flags);
    }),
    call([](Endpoint& self, const void* start, Size size, fi_addr_t to, Tag tag) {
      return send_one(self, FI_TAGGED, vector_of(start, size), to, tag, 0, nullptr, kInjected);
    }),
    call([](Endpoint& self, const void* start, Size size, void*, Word data, fi_addr_t to, Tag tag,
            void* context) {
      return send_one(self, FI_TAGGED, vector_of(start, size), to, tag, data, context,
                      FI_REMOTE_CQ_DATA);
    }),
    call([](Endpoint& self, const void* start, Size size, Word data, fi_addr_t to, Tag tag) {
      return send_one(self, FI_TAGGED, vector_of(start, size), to, tag, data, nullptr,
                      kInjected | FI_REMOTE_CQ_DATA);
    })};

}  // namespace tern::fabric
