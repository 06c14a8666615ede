#include "pmd_glue/verbs/queue_pair.hpp"

#include <cerrno>
#include <utility>

#include "pmd_glue/system_call.hpp"

namespace tern::link::verbs {
namespace {

constexpr std::uint32_t kSignalEvery = 32;
constexpr std::uint32_t kRepostAtOnce = 16;
// Enough for an ack, or a few small messages.
constexpr std::uint32_t kWantedInline = 188;
// Marks a send in its `wr_id`, which is all that a failed completion is sure to have.
constexpr std::uint64_t kIsSend = std::uint64_t{1} << 32U;

ibv_sge describe(const void* start, std::size_t size, std::uint32_t key) {
  return {reinterpret_cast<std::uintptr_t>(start), static_cast<std::uint32_t>(size), key};
}

void move_to(ibv_qp* pair, ibv_qp_state state, ibv_qp_attr attributes, int given) {
  attributes.qp_state = state;
  if (errno = ibv_modify_qp(pair, &attributes, IBV_QP_STATE | given); errno != 0) {
    throw_system_error("start a UD queue pair");
  }
}

}  // namespace

RegisteredPool::RegisteredPool(const Device& device, unsigned count)
    : pool(count, device.mtu(), device.socket(), RTE_MEMPOOL_F_NO_IOVA_CONTIG) {
  for (const std::span<std::byte> run : mem::memory_of(pool.get())) {
    keys.add(mappings.emplace_back(device.map(run, true))->memory);
  }
}

std::uint32_t RegisteredPool::key_of(const rte_mbuf& segment) const {
  const mem::DeviceMemory* ours =
      RTE_MBUF_HAS_EXTBUF(&segment)
          ? nullptr
          : keys.find({static_cast<const std::byte*>(segment.buf_addr), 1});
  return ours != nullptr ? ours->key : segment.hash.usr;
}

QueuePair::QueuePair(const Device& device, const RegisteredPool& pool, Depths depths,
                     Counters& counters)
    : pool_(pool),
      counters_(counters),
      mtu_(device.mtu()),
      sends_(depths.sends),
      receives_(depths.receives) {
  create(device, depths);
  ibv_qp_attr attributes{};
  attributes.pkey_index = device.pkey_index();
  attributes.port_num = device.port();
  attributes.qkey = RDMA_UDP_QKEY;
  move_to(pair_.get(), IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  repost();
  move_to(pair_.get(), IBV_QPS_RTR, {}, 0);
  move_to(pair_.get(), IBV_QPS_RTS, {}, IBV_QP_SQ_PSN);
}

void QueuePair::create(const Device& device, Depths depths) {
  const char* remedy = "check `ulimit -l`, and the device's limits in `ibv_devinfo -v`";
  completions_.reset(ibv_create_cq(
      device.context(), static_cast<int>(depths.sends + depths.receives), nullptr, nullptr, 0));
  if (!completions_) {
    throw_system_error("create a completion queue", remedy);
  }
  ibv_qp_init_attr wanted{};
  wanted.send_cq = wanted.recv_cq = completions_.get();
  wanted.qp_type = IBV_QPT_UD;
  // Verbs have no way to ask how much a device can inline.
  for (const std::uint32_t inline_bytes : {kWantedInline, kWantedInline / 2, 0U}) {
    wanted.cap = {depths.sends, depths.receives, kMostSegments, 1, inline_bytes};
    pair_.reset(ibv_create_qp(device.domain(), &wanted));
    if (pair_) {
      inline_limit_ = wanted.cap.max_inline_data;
      return;
    }
  }
  throw_system_error("create a UD queue pair", remedy);
}

void QueuePair::check_state() {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  failed_ |= ibv_query_qp(pair_.get(), &attributes, IBV_QP_STATE, &unused) != 0 ||
             attributes.qp_state != IBV_QPS_RTS;
}

void QueuePair::repost() {
  while (receives_.size() - (next_receive_ - oldest_receive_) >= kRepostAtOnce && !failed_) {
    std::array<rte_mbuf*, kRepostAtOnce> fresh;
    if (rte_pktmbuf_alloc_bulk(pool_.pool.get(), fresh.data(), fresh.size()) != 0) {
      return;
    }
    std::array<ibv_sge, kRepostAtOnce> buffers;
    std::array<ibv_recv_wr, kRepostAtOnce> chain;
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      const mem::Mbuf& mbuf = receives_[next_receive_++ & (receives_.size() - 1)] =
          mem::Mbuf(fresh[i]);
      buffers[i] = describe(mbuf.data() - kGrhBytes, kGrhBytes + mtu_, pool_.key_of(*fresh[i]));
      chain[i] = {0, i + 1 < chain.size() ? &chain[i + 1] : nullptr, &buffers[i], 1};
    }
    ibv_recv_wr* refused = nullptr;
    failed_ = ibv_post_recv(pair_.get(), chain.data(), &refused) != 0;
  }
}

void QueuePair::poll(std::vector<Received>& received) {
  repost();
  std::array<ibv_wc, kBurst> done;
  const int count = failed_ ? 0 : ibv_poll_cq(completions_.get(), done.size(), done.data());
  failed_ |= count < 0;
  for (int i = 0; i < count && !failed_; ++i) {
    const ibv_wc& completion = done[static_cast<std::size_t>(i)];
    if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
      failed_ = true;
    } else if ((completion.wr_id & kIsSend) != 0) {
      while (oldest_send_ != static_cast<std::uint32_t>(completion.wr_id + 1)) {
        sends_[oldest_send_++ & (sends_.size() - 1)] = {};
      }
    } else if (mem::Mbuf datagram =
                   std::move(receives_[oldest_receive_++ & (receives_.size() - 1)]);
               completion.byte_len >= kGrhBytes && (completion.wc_flags & IBV_WC_WITH_IMM) != 0) {
      datagram.resize(completion.byte_len - kGrhBytes);
      received.push_back({std::move(datagram), be32toh(completion.imm_data), completion.src_qp,
                          (completion.wc_flags & IBV_WC_GRH) != 0});
    } else {
      ++counters_.link_dropped_malformed;
    }
  }
}

void QueuePair::add(mem::Mbuf frame, const Destination& to, std::uint32_t queue_pair,
                    std::uint32_t immediate) {
  ibv_send_wr& request = chain_[chain_length_];
  request.wr_id = kIsSend | next_send_;
  request.next = &request + 1;
  request.sg_list = segments_[chain_length_].data();
  request.num_sge = 0;
  const std::size_t size = frame.total_size();
  for (const rte_mbuf* segment = frame.get(); segment != nullptr; segment = segment->next) {
    request.sg_list[request.num_sge++] =
        describe(rte_pktmbuf_mtod(segment, const void*), segment->data_len, pool_.key_of(*segment));
  }
  chain_has_attachment_ |= request.num_sge > 1;
  request.opcode = IBV_WR_SEND_WITH_IMM;
  request.send_flags = size <= inline_limit_ ? IBV_SEND_INLINE : 0;
  if (++unsignalled_ == kSignalEvery) {
    request.send_flags |= IBV_SEND_SIGNALED;
    unsignalled_ = 0;
  }
  request.imm_data = htobe32(immediate);
  request.wr.ud = {to.handle.get(), queue_pair, to.qkey};

  Send& send = sends_[next_send_++ & (sends_.size() - 1)];
  send.frame = std::move(frame);
  if (to.handle != handle_) {
    send.earlier_handle = std::exchange(handle_, to.handle);
  }
  if (++chain_length_ == chain_.size()) {
    post();
  }
}

void QueuePair::count_mbufs(mem::Census& census) const {
  for (const Send& send : sends_) {
    census.add(mem::Census::in_device, send.frame.get());
  }
  for (const mem::Mbuf& posted : receives_) {
    census.add(mem::Census::in_device, posted.get());
  }
}

void QueuePair::post() {
  if (chain_length_ == 0) {
    return;
  }
  const std::span chain = std::span(chain_).first(std::exchange(chain_length_, 0));
  chain.back().next = nullptr;
  // The application may be waiting for its buffer, and there may be no later send.
  if (std::exchange(chain_has_attachment_, false)) {
    chain.back().send_flags |= IBV_SEND_SIGNALED;
    unsignalled_ = 0;
  }
  if (ibv_send_wr* refused = nullptr;
      failed_ || ibv_post_send(pair_.get(), chain.data(), &refused) != 0) {
    failed_ = true;
    counters_.link_dropped_send_error += chain.size();
    return;
  }
  for (const ibv_send_wr& request : chain) {
    if ((request.send_flags & IBV_SEND_INLINE) != 0) {
      sends_[request.wr_id & (sends_.size() - 1)].frame = {};
    }
  }
}

}  // namespace tern::link::verbs
