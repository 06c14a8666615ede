#pragma once

#include <cstddef>
#include <cstdint>

#include "proto/wire/record.hpp"

namespace tern::wire {

inline constexpr std::size_t kLongestServiceHeader = 256;

/// The first record of a message of any service, read in place.
class Message {
 public:
  /// `record` is a message record, or has an envelope.
  explicit Message(const Record& record) : record_(record) {
    if (type() == RecordType::message) {
      data_ = record.payload_after<MessageRecord>();
      length_ = data_.size();
      return;
    }
    const auto lengths = word_at(offsetof(EnvelopeRecord, lengths));
    const mem::Bytes rest = record.payload_after<EnvelopeRecord>();
    length_ = lengths & kLongestData;
    const std::size_t header_size = lengths >> kLengthBits;
    fits_ = header_size <= rest.size() && header_size <= kLongestServiceHeader;
    header_ = rest.first(fits_ ? header_size : 0);
    data_ = rest.subspan(header_.size());
  }

  [[nodiscard]] bool is_valid() const {
    if (has(kAnnounced)) {
      return fits_ && data_.empty() && length_ != 0 && ticket() != 0;
    }
    return fits_ && (has(kUnordered) ? data_.size() == length_ : data_.size() <= length_);
  }

  [[nodiscard]] const Record& record() const { return record_; }
  [[nodiscard]] RecordType type() const { return record_.header.type; }
  [[nodiscard]] bool has(std::uint8_t flag) const { return (record_.header.flags & flag) != 0; }

  [[nodiscard]] std::uint64_t subject() const { return word_at(offsetof(EnvelopeRecord, subject)); }
  [[nodiscard]] std::uint64_t detail() const { return word_at(offsetof(EnvelopeRecord, detail)); }
  [[nodiscard]] std::uint64_t immediate() const { return has(kHasImmediate) ? detail() : 0; }
  [[nodiscard]] std::uint64_t ticket() const {
    return type() == RecordType::message ? 0 : word_at(offsetof(EnvelopeRecord, ticket));
  }

  [[nodiscard]] mem::Bytes header() const { return header_; }
  /// The part of the data that is in this record.
  [[nodiscard]] mem::Bytes data() const { return data_; }
  [[nodiscard]] std::uint64_t length() const { return length_; }
  [[nodiscard]] bool is_whole() const { return data_.size() == length_; }

 private:
  [[nodiscard]] std::uint64_t word_at(std::size_t offset) const {
    return mem::load<std::uint64_t>(record_.start + offset);
  }

  const Record& record_;
  mem::Bytes header_;
  mem::Bytes data_;
  std::uint64_t length_ = 0;
  bool fits_ = true;
};

}  // namespace tern::wire
