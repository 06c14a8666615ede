// fi_rma.
#include "fabric/endpoint.hpp"

namespace tern::fabric {

ssize_t Endpoint::access(std::uint64_t way, const fi_msg_rma& message, std::uint64_t flags) {
  require(message.rma_iov_count == 1);
  flags &= way == FI_READ ? ~FI_INJECT : ~std::uint64_t{0};
  Transfer& transfer =
      begin(message.context, FI_RMA | way, flags, {message.msg_iov, message.iov_count});
  return transmit(transfer, message.addr, [&](Peer peer, const Options& options) {
    require(transfer.size <= message.rma_iov->len);
    const Remote place{peer, Key{message.rma_iov->key}, message.rma_iov->addr};
    if (way == FI_READ) {
      return worker_->get(place, transfer.layout(), options);
    }
    return (flags & FI_REMOTE_CQ_DATA) != 0
               ? worker_->put_notify(place, transfer.layout(), {kWriteHandler, message.data},
                                     options)
               : worker_->put(place, transfer.layout(), options);
  });
}

namespace {

struct Place {
  fi_addr_t peer;
  Word offset;
  Word key;
};

ssize_t access_all(Endpoint& self, Word way, Vectors buffers, Place at, void* context,
                   Word more_flags = 0, Word data = 0) {
  const fi_rma_iov remote{at.offset, SIZE_MAX, at.key};
  return self.access(way,
                     {buffers.data(), nullptr, buffers.size(), at.peer, &remote, 1, context, data},
                     self.transmit_flags() | more_flags);
}

template <class... Rest>
ssize_t access_one(Endpoint& self, Word way, const void* start, Size size, Place at, Rest... rest) {
  const iovec buffer = vector_of(start, size);
  return access_all(self, way, {&buffer, 1}, at, rest...);
}

template <Word kWay>
constexpr auto kOfOne = call([](Endpoint& self, const void* start, Size size, void*, fi_addr_t peer,
                                Word offset, Word key, void* context) {
  return access_one(self, kWay, start, size, {peer, offset, key}, context);
});

template <Word kWay>
constexpr auto kOfList = call([](Endpoint& self, const iovec* list, void**, Size count,
                                 fi_addr_t peer, Word offset, Word key, void* context) {
  return access_all(self, kWay, {list, count}, {peer, offset, key}, context);
});

template <Word kWay>
constexpr auto kOfMessage = call([](Endpoint& self, const fi_msg_rma* message, Word flags) {
  return self.access(kWay, *message, flags);
});

}  // namespace

fi_ops_rma access_table{
    sizeof access_table,
    kOfOne<FI_READ>,
    kOfList<FI_READ>,
    kOfMessage<FI_READ>,
    kOfOne<FI_WRITE>,
    kOfList<FI_WRITE>,
    kOfMessage<FI_WRITE>,
    call([](Endpoint& self, const void* start, Size size, fi_addr_t peer, Word offset, Word key) {
      return access_one(self, FI_WRITE, start, size, {peer, offset, key}, nullptr, kInjected);
    }),
    call([](Endpoint& self, const void* start, Size size, void*, Word data, fi_addr_t peer,
            Word offset, Word key, void* context) {
      return access_one(self, FI_WRITE, start, size, {peer, offset, key}, context,
                        FI_REMOTE_CQ_DATA, data);
    }),
    call([](Endpoint& self, const void* start, Size size, Word data, fi_addr_t peer, Word offset,
            Word key) {
      return access_one(self, FI_WRITE, start, size, {peer, offset, key}, nullptr,
                        kInjected | FI_REMOTE_CQ_DATA, data);
    })};

}  // namespace tern::fabric
