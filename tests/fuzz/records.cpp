#include "fuzz/application.hpp"
#include "sim/liar.hpp"

namespace tern::fuzz {
namespace {

using wire::RecordType;

/// Makes records that are mostly almost right, so that a connection lives to take many.
class RecordWriter {
 public:
  RecordWriter(Input& input, sim::Liar& liar, const std::vector<Key>& keys)
      : input_(input), liar_(liar), keys_(keys) {}

  test::Buffer make() {
    const auto type = static_cast<RecordType>(1 + input_.up_to(18));
    const auto flags = static_cast<std::uint8_t>(
        wire::has_envelope(type) && input_.ConsumeBool() ? input_.up_to(wire::kEnvelopeFlags) : 0);
    const bool is_ordered = wire::costs_credit(type) && (flags & wire::kUnordered) == 0;
    const auto word = static_cast<std::uint32_t>(is_ordered ? liar_.next_order++ : number());
    record_.assign(sizeof(wire::RecordHeader), {});
    wire::has_envelope(type) ? add_envelope(type, flags) : add_plain(type);
    mem::store(record_.data(),
               wire::RecordHeader{type, flags, static_cast<std::uint16_t>(record_.size()), word});
    if (input_.one_in(16)) {
      record_[input_.up_to(std::min<std::size_t>(record_.size(), 64) - 1)] ^=
          static_cast<std::byte>(input_.up_to(UINT8_MAX));
    }
    return record_;
  }

 private:
  std::uint64_t number() {
    return input_.one_in(16)      ? input_.ConsumeIntegral<std::uint64_t>()
           : input_.ConsumeBool() ? input_.up_to(2)
                                  : input_.size();
  }
  std::uint64_t their_ticket() {
    const std::vector<std::uint64_t>& known = liar_.tickets;
    return known.empty() ? number() : known[known.size() - 1 - (input_.up_to(7) % known.size())];
  }
  void add(std::uint64_t word) {
    const mem::Bytes bytes = mem::bytes_of(word);
    record_.append_range(bytes);
  }
  std::size_t some_bytes() { return input_.up_to(input_.PickValueInArray({0UL, 16UL, 1000UL})); }
  void pad(std::size_t size) { record_.resize(record_.size() + size, std::byte{0x5a}); }

  void add_plain(RecordType type) {
    if (type >= RecordType::pull && type <= RecordType::result) {
      add(their_ticket());
    }
    while (record_.size() < wire::fixed_size(type)) {
      add(number());
    }
    const bool has_bytes = type == RecordType::message || type == RecordType::part ||
                           type == RecordType::stream || type == RecordType::fragment ||
                           type == RecordType::result;
    pad(has_bytes ? some_bytes() : 0);
  }

  void add_envelope(RecordType type, std::uint8_t flags) {
    const bool has_data = type < RecordType::get;
    const std::size_t data = has_data && (flags & wire::kAnnounced) == 0 ? some_bytes() : 0;
    const bool is_cut = has_data && ((flags & wire::kAnnounced) != 0 || input_.one_in(8));
    const std::size_t header_words = type == RecordType::atomic   ? 3
                                     : type == RecordType::get    ? 1
                                     : type == RecordType::tagged ? 0
                                                                  : 2 * input_.up_to(1);
    add(type >= RecordType::put ? static_cast<std::uint64_t>(keys_[input_.up_to(3)])
                                : input_.up_to(2));
    add(number());
    add(input_.up_to(UINT8_MAX));
    add((data + (is_cut ? number() : 0)) | 8 * header_words << wire::kLengthBits);
    for (std::size_t word = 0; word < header_words; ++word) {
      // The third is an atomic's operation, size and fetch.
      add(word == 2 ? input_.up_to(5) | 0x10000U | 0x400U << input_.up_to(1) : number());
    }
    pad(data);
  }

  Input& input_;
  sim::Liar& liar_;
  const std::vector<Key>& keys_;
  test::Buffer record_;
};

}  // namespace

void fuzz_records(Input& input) {
  sim::Run run(sim::Run::Calm{});
  Application application(run, input);
  sim::Liar liar(run.world, run.nodes[0]->address(), run.nodes[1]->address());
  RecordWriter writer(input, liar, application.keys);
  while (input.remaining_bytes() != 0) {
    if (!liar.is_connected()) {
      liar.connect();
      run.play_for(std::chrono::microseconds(40));
    }
    const std::size_t step = input.up_to(15);
    if (step < 4) {
      application.act(1);
    } else if (step < 7) {
      application.wait();
    } else if (step == 7) {
      liar.acknowledges = !input.one_in(4);
    } else {
      test::Buffer records = step == 8 ? input.bytes(100) : writer.make();
      for (test::Buffer more; input.one_in(3) && records.size() < 300;) {
        more = writer.make();
        records.append_range(more);
      }
      liar.send(records,
                input.one_in(8) ? input.up_to(40) * std::chrono::microseconds(1) : Duration{0});
    }
  }
  application.finish();
}

}  // namespace tern::fuzz
