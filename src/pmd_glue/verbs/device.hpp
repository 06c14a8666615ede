#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <cstdint>
#include <memory>

#include "pmd_glue/link.hpp"

namespace tern::link::verbs {

template <auto kDestroy>
struct Destroy {
  template <class T>
  void operator()(T* object) const {
    kDestroy(object);
  }
};

template <class T, auto kDestroy>
using Owned = std::unique_ptr<T, Destroy<kDestroy>>;

using EventChannel = Owned<rdma_event_channel, rdma_destroy_event_channel>;
using CmId = Owned<rdma_cm_id, rdma_destroy_id>;

/// It does not block. Throws Error.
EventChannel open_event_channel();
/// For datagrams. Null, with errno set, if it cannot be made.
CmId create_id(rdma_event_channel* channel, void* context);

/// The port of an RDMA device that has an IP address, with a protection domain.
class Device {
 public:
  /// Throws Error.
  explicit Device(const Address& address);

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] ibv_context* context() const { return id_->verbs; }
  [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }
  [[nodiscard]] std::uint8_t port() const { return id_->port_num; }
  [[nodiscard]] std::uint16_t pkey_index() const { return pkey_index_; }
  /// The most bytes in a datagram.
  [[nodiscard]] std::uint16_t mtu() const { return mtu_; }
  /// On RoCE the GRH has the sender's IP address; on InfiniBand nothing does.
  [[nodiscard]] bool is_roce() const { return is_roce_; }
  [[nodiscard]] int socket() const { return socket_; }
  [[nodiscard]] bool has_carrier() const;

  /// Throws Error.
  [[nodiscard]] std::unique_ptr<Mapping> map(mem::Bytes memory, bool writable) const;

 private:
  Address address_;
  EventChannel channel_;
  CmId id_;
  Owned<ibv_pd, ibv_dealloc_pd> domain_;
  std::uint16_t pkey_index_ = 0;
  std::uint16_t mtu_ = 0;
  bool is_roce_ = true;
  int socket_ = SOCKET_ID_ANY;
};

}  // namespace tern::link::verbs
